set(onnx formats/onnx formats/onnx/translate formats/onnx/operators formats/onnx/head)
saccade_sources(sources image graph/operations graph plan engine tiling passes synthetic quant formats/common formats/darknet formats/caffe
                ${onnx} formats/sac formats/npy load eval tracking gradient)
add_library(saccade_runtime STATIC ${sources})
add_library(saccade::runtime ALIAS saccade_runtime)
saccade_target(saccade_runtime -O2)
target_link_libraries(saccade_runtime PUBLIC saccade_hal)
saccade_link(saccade_runtime PRIVATE json jpeg png stb webp eigen zlib pugixml)
saccade_protobuf(saccade_runtime formats/onnx/translate/wire.proto)

# The ONNX importer runs once for each model. Only its evaluator, which folds constants, does much work.
saccade_optimise(-O1 ${onnx})
set_source_files_properties(formats/onnx/translate/evaluator.cpp PROPERTIES COMPILE_OPTIONS "")

saccade_unite(saccade_runtime)

# The public interfaces. A shared library takes these objects whole, and they pull in the rest.
saccade_sources(sources api api/c)
add_library(saccade_api OBJECT ${sources})
saccade_target(saccade_api -O2)
target_link_libraries(saccade_api PRIVATE saccade_hal)
target_compile_definitions(saccade_api PRIVATE SACCADE_VERSION="${PROJECT_VERSION}")
saccade_unite(saccade_api)
target_sources(saccade_runtime PRIVATE $<TARGET_OBJECTS:saccade_api>)
