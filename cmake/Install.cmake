# cmake --install. The installed library is shared, so its users need none of our dependencies' headers.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(exports ${PROJECT_SOURCE_DIR}/cmake/exports.map)
add_library(saccade_library SHARED $<TARGET_OBJECTS:saccade_api>)
target_link_libraries(saccade_library PRIVATE saccade_runtime)
target_link_options(saccade_library PRIVATE LINKER:--version-script=${exports} LINKER:--no-undefined
                    LINKER:--as-needed)
target_compile_features(saccade_library INTERFACE cxx_std_17)
# Before 1.0 each minor version may change the layout of the public structures.
set_target_properties(saccade_library PROPERTIES OUTPUT_NAME saccade EXPORT_NAME runtime LINK_DEPENDS ${exports}
                      VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/saccade)
write_basic_package_version_file(saccade-config-version.cmake COMPATIBILITY SameMajorVersion)
install(TARGETS saccade_library EXPORT saccade LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT saccade NAMESPACE saccade:: FILE saccade-targets.cmake DESTINATION ${package})
install(FILES cmake/saccade-config.cmake ${PROJECT_BINARY_DIR}/saccade-config-version.cmake DESTINATION ${package})
# pkg-config's file finds the rest from its own place, so the prefix may be chosen when installing.
file(RELATIVE_PATH pc_to_prefix ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
configure_file(cmake/saccade.pc.in saccade.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/saccade.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
install(DIRECTORY include/ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})

if(SACCADE_PROGRAM)
  install(TARGETS saccade RUNTIME DESTINATION ${CMAKE_INSTALL_BINDIR})
  install(FILES cli/saccade.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
  install(FILES cli/completion.bash RENAME saccade DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
  install(DIRECTORY models/sample DESTINATION ${CMAKE_INSTALL_DATADIR}/saccade
          FILES_MATCHING REGEX "/(sample(-colour)?\\.[a-z]+|picture\\.jpg|clip\\.mp4)$" PATTERN __pycache__ EXCLUDE)
endif()
