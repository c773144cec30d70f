if(TARGET saccade_element)
  saccade_suite(bindings saccade_element)
endif()
