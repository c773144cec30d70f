// The numbers of a stored tensor, whichever of its fields or neighbouring files holds them.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "runtime/formats/onnx/translate/tensor.h"

namespace saccade::onnx {

namespace wire {
class Tensor;
}

class TensorReader {
 public:
  explicit TensorReader(std::string model_path) : model_path_(std::move(model_path)) {}

  /// Frees `stored`'s bytes. Throws InputError when they are not what its type and dims need.
  Tensor take(wire::Tensor& stored);

 private:
  std::string read_external(const wire::Tensor& stored, std::int64_t bytes);

  std::string model_path_;
  std::map<std::string, std::int64_t> bytes_read_;  ///< From each external file.
};

}  // namespace saccade::onnx
