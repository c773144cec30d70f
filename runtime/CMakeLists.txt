set(onnx formats/onnx formats/onnx/translate formats/onnx/operators formats/onnx/head)
saccade_sources(sources image graph plan engine passes synthetic quant formats/common formats/darknet formats/caffe
                ${onnx} formats/sac formats/npy load eval api)
add_library(saccade_runtime STATIC ${sources})
add_library(saccade::runtime ALIAS saccade_runtime)
saccade_target(saccade_runtime -O2)
target_link_libraries(saccade_runtime PUBLIC saccade_hal PRIVATE ${SACCADE_YAML} nlohmann_json::nlohmann_json)

find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)
target_link_libraries(saccade_runtime PRIVATE JPEG::JPEG PNG::PNG)

find_package(Eigen3 REQUIRED NO_MODULE)
find_package(ZLIB REQUIRED)
target_link_libraries(saccade_runtime PRIVATE $<BUILD_INTERFACE:Eigen3::Eigen> ZLIB::ZLIB)

find_package(Protobuf REQUIRED)
protobuf_generate_cpp(onnx_wire_source onnx_wire_header formats/onnx/translate/wire.proto)
target_sources(saccade_runtime PRIVATE ${onnx_wire_source})
target_include_directories(saccade_runtime SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(saccade_runtime PRIVATE protobuf::libprotobuf-lite)

# The ONNX importer runs once for each model. Only its evaluator, which folds constants, does much work.
saccade_optimise(-O1 ${onnx})
set_source_files_properties(formats/onnx/translate/evaluator.cpp PROPERTIES COMPILE_OPTIONS "")

# The shared library compiles these three itself, and must not meet them again inside another object.
set_source_files_properties(api/detector.cpp api/network.cpp image/image.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
saccade_unite(saccade_runtime)
