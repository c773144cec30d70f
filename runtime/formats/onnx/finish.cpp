#include "runtime/formats/onnx/finish.h"

#include <fmt/core.h>

#include <algorithm>

#include "runtime/formats/common/model_files.h"

namespace saccade::onnx {
namespace {

class Finisher {
 public:
  Finisher(std::shared_ptr<const File> file, const Translator& translator, std::vector<std::string> keep)
      : file_(std::move(file)), keep_(std::move(keep)) {
    for (const std::string& name : translator.frontier(file_->body.outputs))
      (translator.find(name)->is_constant() ? known_ : computed_).emplace_back(name, *translator.find(name));
  }

  const auto& computed() const { return computed_; }

  std::vector<FloatTensor> operator()(std::vector<FloatTensor> tensors, int samples) const {
    std::vector<FloatTensor> results = run(tensors, 0);
    for (int sample = 1; sample < samples; ++sample) {
      const std::vector<FloatTensor> next = run(tensors, sample);
      for (std::size_t i = 0; i < results.size(); ++i) append(results[i], next[i]);
    }
    for (FloatTensor& tensor : tensors) {
      const auto same = [&](const FloatTensor& result) { return result.name == tensor.name; };
      const bool asked_for = std::count(keep_.begin(), keep_.end(), tensor.name) != 0;
      if (asked_for && std::none_of(results.begin(), results.end(), same))
        results.push_back(std::move(tensor));
    }
    return results;
  }

 private:
  void append(FloatTensor& whole, const FloatTensor& part) const {
    if (whole.dims.empty()) whole.dims = {1};
    if (!part.dims.empty() &&
        !std::equal(part.dims.begin() + 1, part.dims.end(), whole.dims.begin() + 1, whole.dims.end()))
      throw InputError(
          fmt::format("{}: the samples' '{}' differ in shape: run them one by one", file_->path, part.name));
    whole.dims[0] += part.dims.empty() ? 1 : part.dims[0];
    whole.values.insert(whole.values.end(), part.values.begin(), part.values.end());
  }

  std::vector<FloatTensor> run(const std::vector<FloatTensor>& tensors, int sample) const {
    Graph unused;
    Translator translator(*file_, unused, Rounding::exact);
    for (const auto& [name, tensor] : known_) translator.bind(name, tensor);
    for (std::size_t i = 0; i < computed_.size(); ++i) {
      const auto& [name, tensor] = computed_[i];
      const auto first = tensors[i].values.begin() + tensor.size() * sample;
      translator.bind(name, constant(tensor.shape, {first, first + tensor.size()}, tensor.type));
    }
    in_file(file_->path, [&] { translator.run(file_->body.outputs); });
    translator.unsupported().throw_if_any(file_->path);

    std::vector<FloatTensor> results;
    for (const std::string& name : file_->body.outputs) {
      const Tensor* output = translator.find(name);
      if (output == nullptr || !output->is_constant())
        throw InputError(
            fmt::format("{}: its network goes on after NMS, which saccade cannot run", file_->path));
      results.push_back({name, output->shape, *output->numbers});
    }
    return results;
  }

  std::shared_ptr<const File> file_;
  std::vector<std::string> keep_;
  std::vector<std::pair<std::string, Tensor>> known_, computed_;
};

}  // namespace

Model::Finish make_finish(std::shared_ptr<const File> file, const Translator& translator,
                          const std::vector<std::string>& keep, std::vector<std::string>& computed) {
  Finisher finisher(std::move(file), translator, keep);
  computed.clear();
  for (const auto& entry : finisher.computed()) computed.push_back(entry.first);
  return finisher;
}

}  // namespace saccade::onnx
