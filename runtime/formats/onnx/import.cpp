// From an ONNX file to a Model.
#include <algorithm>

#include "base/log.h"
#include "runtime/engine/classifier.h"
#include "runtime/formats/common/model_files.h"
#include "runtime/formats/onnx/feed.h"
#include "runtime/formats/onnx/finish.h"
#include "runtime/formats/onnx/head/queries.h"
#include "runtime/formats/onnx/head/recognise.h"
#include "runtime/formats/onnx/import.h"
#include "runtime/formats/onnx/inputs.h"
#include "runtime/formats/onnx/translate/sizes.h"
#include "runtime/passes/passes.h"
#include "runtime/quant/published.h"

namespace saccade::onnx {
namespace {

/// One translation of a file, at one plan's shapes.
class Import {
 public:
  Import(std::shared_ptr<const File> file, const Metadata& metadata, const formats::ImportRequest& request,
         const InputPlan& plan)
      : file_(std::move(file)),
        metadata_(metadata),
        request_(request),
        plan_(plan),
        translator_(*file_, model_.graph,
                    request.load.for_detection || request.int8 ? Rounding::scales : Rounding::exact,
                    {plan.baked_batch, request.load.for_detection}) {
    model_.path = file_->path;
    model_.labels = metadata.labels;
  }

  Model run() {
    in_file(model_.path, [&] {
      add_inputs();
      std::vector<std::string> targets = file_->body.outputs;
      targets.insert(targets.end(), request_.load.keep.begin(), request_.load.keep.end());
      translator_.run(targets);
      const bool detects = request_.load.for_detection;
      if (detects && !(request_.head.empty() && recognise_queries(translator_, model_)))
        recognise_head(translator_, metadata_, request_.head, model_);
    });
    if (!model_.head) refuse_unsupported_layers();
    in_file(model_.path, [&] {
      if (model_.head)
        model_.graph.outputs = values_of(*model_.head);
      else
        give_own_outputs();
      tidy();
    });
    if (request_.load.or_classifier && engine::classifier_classes(model_) > 0)
      feed_classifier(model_, file_->body.inputs[0].type, metadata_.task == "classify");
    return std::move(model_);
  }

 private:
  /// To someone who wants detections from a classifier, its missing operators are beside the point.
  void refuse_unsupported_layers() const {
    if (request_.load.for_detection && metadata_.is_other_task() && !translator_.unsupported().empty())
      throw InputError(model_.path + " cannot detect: " + model_.why_no_head);
    translator_.unsupported().throw_if_any(model_.path);
  }

  void add_inputs() {
    GraphBuilder builder(model_.graph);
    const std::vector<Floats>& values = request_.load.input_values;
    for (std::size_t i = 0; i < plan_.shapes.size(); ++i) {
      const Port& port = file_->body.inputs[i];
      const Shape& shape = plan_.shapes[i];
      if (element_count(shape) == 0 && !values.empty()) {  // An empty tensor has nothing to feed.
        translator_.bind(port.name, constant(shape, {}, port.type));
        continue;
      }
      if (request_.load.for_detection && i > 0 && port.name == "pixel_mask") {
        translator_.bind(port.name, no_padding(port));
        continue;
      }
      const bool turned = request_.load.for_detection && is_channels_last(shape);
      const Shape ours = turned ? Shape{shape[0], shape[3], shape[1], shape[2]} : shape;
      const Tensor input{ours, port.type, nullptr, builder.input(port.name, ours)};
      translator_.emitter().begin(port.name);
      translator_.bind(port.name, turned ? translator_.emitter().transpose(input, {0, 2, 3, 1}) : input);
      if (i < values.size() && static_cast<std::int64_t>(values[i]->size()) == input.size())
        translator_.offer(port.name, values[i]);
    }
  }

  /// Hugging Face's mask of the pixels that are the picture's own, as all of a stretched one's are.
  Tensor no_padding(const Port& mask) {
    const Shape& picture = plan_.shapes[0];
    Shape shape = mask.shape.value_or(Shape(3, Port::kDynamic));
    if (shape.size() != 3 || picture.size() != 4)
      throw InputError("its pixel_mask is not one of rows and columns");
    for (int axis = 1; axis < 3; ++axis)
      if (shape[axis] == Port::kDynamic) shape[axis] = picture[axis + 1];
    shape[0] = 1;
    Tensor ones = constant(shape, std::vector<float>(translator_.emitter().reserve(shape), 1), mask.type);
    ones.from_shape = true;
    return ones;
  }

  /// A value that a node writes and that has this name, which one passed through an Identity lacks.
  ValueId named_value(const std::string& name) {
    const Tensor& tensor = *translator_.find(name);
    const Graph& graph = model_.graph;
    const ValueId value = translator_.emitter().value_of(tensor);
    if (graph.values[value].name == name && std::count(graph.inputs.begin(), graph.inputs.end(), value) == 0)
      return value;
    return GraphBuilder(model_.graph).reshape(name, value, tensor.shape);
  }

  void give_own_outputs() {
    std::vector<std::string> names = file_->body.outputs;
    const bool computed = std::all_of(names.begin(), names.end(), [&](const std::string& name) {
      return translator_.find(name) != nullptr && !translator_.find(name)->is_constant();
    });
    if (plan_.guessed_batch &&
        !(computed && std::all_of(names.begin(), names.end(), [&](const std::string& name) {
            return translator_.find(name)->rank() > 0 && translator_.find(name)->shape[0] == 1;
          })))
      throw InputError("its first axis does not count samples");
    if (!computed) {
      model_.finish = make_finish(file_, translator_, request_.load.keep, names);
      model_.why_fixed_size = "the layers that choose its outputs hold the size";
    }
    for (const std::string& name : names) model_.graph.outputs.push_back(named_value(name));
  }

  void tidy() {
    Graph& graph = model_.graph;
    const std::vector<ValueId> outputs = graph.outputs;
    for (const std::string& name : request_.load.keep) {
      const Tensor* kept = translator_.find(name);
      const auto has_name = [&](ValueId id) { return graph.values[id].name == name; };
      if (kept != nullptr && kept->size() > 0 && std::none_of(outputs.begin(), outputs.end(), has_name))
        graph.outputs.push_back(named_value(name));
    }
    remove_dead_nodes(graph);
    graph.outputs = outputs;

    if (model_.head) drop_unread_inputs();
    if (model_.why_fixed_size.empty())
      model_.why_fixed_size = generalise_sizes(graph, translator_.emitter().from_shape());
    model_.hints.weights_were_codes = quant::publishes_scales(graph);
    if (model_.head) fit_feed_to_graph(model_, file_->body.inputs[0].type);
  }

  /// Some detectors take thresholds or the image's size as inputs, for a tail that is now gone.
  void drop_unread_inputs() {
    Graph& graph = model_.graph;
    const auto readers = readers_of(graph);
    graph.inputs.erase(std::remove_if(graph.inputs.begin() + 1, graph.inputs.end(),
                                      [&](ValueId id) { return readers[id].empty(); }),
                       graph.inputs.end());
  }

  std::shared_ptr<const File> file_;
  const Metadata& metadata_;
  const formats::ImportRequest& request_;
  const InputPlan& plan_;
  Model model_;
  Translator translator_;
};

/// Where the family leaves the pre-processing in doubt, `load_model` warns instead.
void log_family(const Model& model) {
  if (model.family.empty() || !model.preprocessing_doubt.empty()) return;
  log::info("{}: recognised as {}, whose defaults are {}", model.path, model.family,
            describe_feed(model.preprocessing));
}

}  // namespace

Model import_model(const formats::ImportRequest& request) {
  const auto file = in_file(request.path, [&] { return std::make_shared<const File>(parse(request.path)); });
  const Metadata metadata = read_metadata(*file);
  const auto plans = in_file(request.path, [&] { return plan_inputs(*file, metadata, request); });
  for (auto plan = plans.begin();; ++plan) {
    try {
      Model model = Import(file, metadata, request, *plan).run();
      if (plan + 1 != plans.end()) model.own_size = {0, 0};  // The last plan has the file's own size.
      log_family(model);
      return model;
    } catch (const InputError&) {
      if (plan + 1 == plans.end()) throw;
    }
  }
}

}  // namespace saccade::onnx
