#include "tests/fuzz/targets.h"

#include <zlib.h>

#include <cstring>
#include <filesystem>
#include <stdexcept>

#include "base/input_file.h"
#include "pipelines/config/parse.h"
#include "pipelines/sources/truncation.h"
#include "runtime/api/c/handles.h"
#include "runtime/engine/engine.h"
#include "runtime/engine/samples.h"
#include "runtime/eval/annotations.h"
#include "runtime/eval/likeness.h"
#include "runtime/formats/npy/npy.h"
#include "runtime/image/image.h"
#include "runtime/load/card.h"
#include "runtime/load/labels.h"
#include "runtime/load/load.h"
#include "runtime/load/open.h"
#include "runtime/load/option_table.h"
#include "runtime/synthetic/random_weights.h"
#include "runtime/tracking/mot.h"
#include "tests/fuzz/requests.h"
#include "tests/fuzz/scratch.h"
#include "tests/fuzz/service.h"

namespace saccade::fuzz {
namespace {

namespace fs = std::filesystem;

template <void (*kRead)(std::string_view)>
void or_refuse(std::string_view bytes) try {
  kRead(bytes);
} catch (const InputError& error) {
  if (std::strstr(error.what(), scratch().c_str()) == nullptr)
    throw std::logic_error(std::string("a refusal names no file: ") + error.what());
}

/// Models that would take more than milliseconds are only loaded.
bool is_small(const Graph& graph) {
  double work = 0;
  for (const Value& value : graph.values) work += 8 * static_cast<double>(element_count(value.shape));
  for (const Node& node : graph.nodes) {
    const auto outputs = static_cast<double>(element_count(graph.shape(node.outputs[0])));
    if (outputs > 1e6) return false;
    work += static_cast<double>(multiply_count(graph, node));
    if (const auto* pool = std::get_if<op::Pool>(&node.op))
      work += outputs * pool->window.height * pool->window.width;
    if (const auto* norm = std::get_if<op::LocalResponseNorm>(&node.op)) work += outputs * norm->size;
  }
  return work < 1e6;
}

void run_once(Model model) {
  if (model.head) {
    load::open_engine(std::move(model)).run(to_frame(Image(24, 16)));
    return;
  }
  std::vector<FloatTensor> inputs;
  for (const ValueId id : model.graph.inputs) {
    const Shape& shape = model.graph.shape(id);
    inputs.push_back({"", shape, std::vector<float>(element_count(shape), 0.5F)});
  }
  engine::Engine network = load::open_engine(std::move(model), {}, {engine::Task::infer});
  engine::join_samples(network.infer(inputs), network.model());
}

/// What a reader lets through must be safe for the passes, the planner and the kernels too.
void load_and_run(const std::string& path, const std::string& weights, std::size_t length) {
  ModelOptions options;
  options.model = path;
  options.weights = weights;
  options.backend = "cpu";
  options.threads = 1;
  formats::LoadOptions load;
  load.weights = formats::LoadOptions::Weights::optional;
  load.for_detection = length % 4 != 0;
  Model model = load::load_model(options, load);
  if (!is_small(model.graph)) return;
  if (!model.has_weights) synthetic::randomise_weights(model, 1);
  run_once(std::move(model));
}

void load_pair(const char* name, std::string_view bytes) {
  const std::size_t zero = bytes.find('\0');
  load_and_run(save(name, bytes.substr(0, zero)),
               zero == std::string_view::npos ? "" : save("stored", bytes.substr(zero + 1)), bytes.size());
}

void darknet(std::string_view bytes) { load_pair("net.cfg", bytes); }
void caffe(std::string_view bytes) { load_pair("net.prototxt", bytes); }
void onnx(std::string_view bytes) { load_and_run(save("net.onnx", bytes), "", bytes.size()); }

/// The header gets the right length and checksum, or nothing would pass it.
void sac(std::string_view bytes) {
  std::string file(bytes);
  if (const std::uint64_t size = file.size(); size >= 24) {
    const auto sum =
        static_cast<std::uint32_t>(crc32_z(0, reinterpret_cast<const Bytef*>(&file[24]), size - 24));
    std::memcpy(&file[12], &sum, sizeof sum);
    std::memcpy(&file[16], &size, sizeof size);
  }
  load_and_run(save("net.sac", file), "", 1);
}

void card(std::string_view bytes) { load::read_card(save("card.yaml", bytes)); }

void labels(std::string_view bytes) {
  const bool yaml = bytes.find("names:") != std::string_view::npos;
  const bool data =
      !yaml && bytes.find("names") != std::string_view::npos && bytes.find('/') == std::string_view::npos;
  load::read_labels(save(yaml ? "set.yaml" : data ? "set.data" : "set.names", bytes));
}

void npy(std::string_view bytes) { npy::read_npy(save("x.npy", bytes)); }

void image(std::string_view bytes) { decode_image(bytes, scratch()); }

/// A true mask and pose against found ones, in a picture of 6x4.
void compare_shapes(const eval::GroundTruth& object) {
  if (!object.shape) return;
  if (const std::size_t points = object.shape->keypoints.size() / 3; points > 0)
    eval::keypoint_similarity(std::vector<Keypoint>(points), object);
  const engine::MaskEdges edges = in_file(scratch(), [&] { return eval::edges_of(object, 6, 4); });
  const double overlap = eval::mask_overlap({2, 9}, edges, object.crowd);
  expect(overlap >= 0 && overlap <= 1, "an overlap is a share");
}

/// `name` is in a folder of its own, beside the image that it describes.
void score(const std::string& folder, const std::string& name, std::string_view bytes) {
  const std::string images = scratch() + "/" + folder;
  if (fs::create_directory(images)) save(folder + "/a.jpg", "");
  const std::string path = save(folder + "/" + name, bytes);
  const eval::Annotations annotations =
      eval::read_annotations(folder == "coco" ? path : images, images, bytes.size() % 4 != 0);
  eval::match_categories(annotations, {"circle", "square"}, -1);
  eval::AveragePrecision precision;
  for (const eval::AnnotatedImage& annotated : annotations.images) {
    precision.add(annotated.objects, {{0, 0.5F, 0, 0, 1, 1}});
    for (const eval::GroundTruth& object : annotated.objects) compare_shapes(object);
  }
  precision.result();
}

void coco(std::string_view bytes) { score("coco", "a.json", bytes); }
void voc(std::string_view bytes) { score("voc", "a.xml", bytes); }
void yolo(std::string_view bytes) { score("yolo", "a.txt", bytes); }

/// Parsing opens no camera and no output.
void config(std::string_view bytes) {
  Problems problems(save("saccade.yaml", bytes));
  config::parse_config(config::read_document(problems), problems);
  problems.throw_if_any();
}

void mot(std::string_view bytes) {
  tracking::track_mot(tracking::read_mot(save("det.txt", bytes)), 25, 0.5F);
}

/// The C interface's keys and values, parted by zero bytes: a tracker's, and a model's short of reading its
/// files.
void c_options(std::string_view bytes) {
  const std::vector<std::string> texts = parts_of(bytes);
  std::vector<const char*> list(texts.size() + 1);
  for (std::size_t i = 0; i < texts.size(); ++i) list[i] = texts[i].c_str();
  saccade_tracker* tracker = nullptr;
  const saccade_status status = saccade_tracker_open(list.data(), &tracker);
  expect(status == SACCADE_INPUT_ERROR || (status == SACCADE_OK && saccade_free(tracker) == SACCADE_OK),
         "a tracker is made or refused");
  ModelOptions options;
  try {
    options = c_api::model_options_of("model", list.data());
  } catch (const InputError&) {
    return;
  }
  load::check_options(options);
}

/// The headers that tell a video's length. Its streams are GStreamer's to parse.
void container(std::string_view bytes) { sources::check_not_truncated(save("video", bytes)); }

}  // namespace

const std::map<std::string, Parser>& parsers() {
  static const std::map<std::string, Parser> kParsers{{"caffe", or_refuse<caffe>},
                                                      {"card", or_refuse<card>},
                                                      {"changes", changes},
                                                      {"coco", or_refuse<coco>},
                                                      {"config", or_refuse<config>},
                                                      {"container", or_refuse<container>},
                                                      {"darknet", or_refuse<darknet>},
#ifdef SACCADE_WITH_GSTREAMER
                                                      {"digest", digest},
#endif
                                                      {"form", form},
                                                      {"frigate", frigate},
                                                      {"history", history_queries},
                                                      {"http", http},
                                                      {"image", or_refuse<image>},
                                                      {"labels", or_refuse<labels>},
                                                      {"mot", or_refuse<mot>},
                                                      {"npy", or_refuse<npy>},
                                                      {"onnx", or_refuse<onnx>},
                                                      {"options", c_options},
                                                      {"sac", or_refuse<sac>},
                                                      {"state", state},
                                                      {"voc", or_refuse<voc>},
                                                      {"yolo", or_refuse<yolo>}};
  return kParsers;
}

}  // namespace saccade::fuzz
