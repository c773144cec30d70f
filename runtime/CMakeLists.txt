add_library(saccade_runtime STATIC
  eval/annotations.cpp
  eval/average_precision.cpp
  eval/coco.cpp
  eval/evaluate.cpp
  eval/voc.cpp
  eval/yolo.cpp
  codecs/exif.cpp
  codecs/jpeg.cpp
  codecs/png.cpp
  catalogue.cpp
  files.cpp
  input_file.cpp
  utf8.cpp
  wire_fields.cpp
  benchmark.cpp
  detector.cpp
  engine.cpp
  network.cpp
  plan/concat_order.cpp
  plan/conv.cpp
  plan/plan.cpp
  plan/program_builder.cpp
  plan/storage.cpp
  plan/views.cpp
  quant/check.cpp
  quant/coverage.cpp
  quant/frames.cpp
  quant/loss.cpp
  quant/published.cpp
  quant/quantise.cpp
  quant/report.cpp
  quant/rounding.cpp
  quant/scales.cpp
  quant/search.cpp
  quant/simulate.cpp
  quant/statistics.cpp
  runner.cpp
  sac/sac.cpp
  target.cpp
  image.cpp
)
add_library(saccade::runtime ALIAS saccade_runtime)
saccade_target(saccade_runtime -O2)
target_include_directories(saccade_runtime PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(saccade_runtime PUBLIC saccade_hal PRIVATE ${SACCADE_YAML} nlohmann_json::nlohmann_json)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 9)
  target_link_libraries(saccade_runtime PUBLIC stdc++fs)
endif()

find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)
target_link_libraries(saccade_runtime PRIVATE JPEG::JPEG PNG::PNG)

# Loading: from a model's files to an optimised graph.
target_sources(saccade_runtime PRIVATE
  caffe/arithmetic_layers.cpp
  caffe/caffemodel.cpp
  caffe/detection_rows.cpp
  caffe/import.cpp
  caffe/learned_layers.cpp
  caffe/net.cpp
  caffe/parameters.cpp
  caffe/prototxt.cpp
  caffe/quantisation.cpp
  caffe/shaping_layers.cpp
  caffe/ssd.cpp
  card.cpp
  darknet/activations.cpp
  darknet/cfg.cpp
  darknet/heads.cpp
  darknet/import.cpp
  darknet/layers.cpp
  darknet/learned_layers.cpp
  darknet/weights.cpp
  graph/builder.cpp
  graph/graph.cpp
  graph/head.cpp
  graph/random_head.cpp
  graph/random_weights.cpp
  graph/shapes.cpp
  graph/tiling.cpp
  labels.cpp
  model.cpp
  model_files.cpp
  model_options.cpp
  passes/activations.cpp
  passes/constants.cpp
  passes/editor.cpp
  passes/fuse.cpp
  passes/rewrites.cpp
  passes/siblings.cpp
  passes/tidy.cpp
)
find_package(Protobuf REQUIRED)
target_link_libraries(saccade_runtime PRIVATE protobuf::libprotobuf-lite)

find_package(Eigen3 REQUIRED NO_MODULE)
find_package(ZLIB REQUIRED)
target_link_libraries(saccade_runtime PRIVATE $<BUILD_INTERFACE:Eigen3::Eigen> ZLIB::ZLIB)

# ONNX. The importer runs once for each model, so it is built at a low level of optimisation.
protobuf_generate_cpp(onnx_wire_source onnx_wire_header onnx/wire.proto)
set(onnx_sources
  ${onnx_wire_source}
  onnx/emitter.cpp
  onnx/file.cpp
  onnx/finish.cpp
  onnx/head/lift.cpp
  onnx/head/prediction.cpp
  onnx/head/probe.cpp
  onnx/head/recognise.cpp
  onnx/head/selection.cpp
  onnx/head/stated.cpp
  onnx/import.cpp
  onnx/inputs.cpp
  onnx/metadata.cpp
  onnx/operator.cpp
  onnx/operators/arithmetic.cpp
  onnx/operators/image.cpp
  onnx/operators/indexing.cpp
  onnx/operators/layout.cpp
  onnx/operators/linear.cpp
  onnx/operators/quantised.cpp
  onnx/sizes.cpp
  onnx/stored_tensor.cpp
  onnx/structure.cpp
  onnx/translator.cpp
)
set_source_files_properties(${onnx_sources} PROPERTIES
  COMPILE_OPTIONS "$<$<CONFIG:Release>:-O1>;-isystem;${CMAKE_CURRENT_BINARY_DIR}")
target_sources(saccade_runtime PRIVATE ${onnx_sources} npy.cpp onnx/evaluator.cpp packed_numbers.cpp)

# The shared library compiles these three itself, and must not meet them again inside another object.
set_source_files_properties(detector.cpp image.cpp network.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
saccade_unite(saccade_runtime)
