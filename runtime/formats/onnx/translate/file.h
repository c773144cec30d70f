// An ONNX file, read and checked. Protobuf stays behind this header.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "runtime/formats/onnx/translate/tensor.h"

namespace saccade::onnx {

struct Body;

struct Attribute {
  std::vector<double> numbers;
  std::string text;
  std::optional<Tensor> tensor;
  std::shared_ptr<const Body> body;
};

struct Layer {
  std::string name;                          ///< Its first output's, where the file gives none.
  std::string type;                          ///< Outside the standard domain, as "com.microsoft.QLinearAdd".
  std::vector<std::string> inputs, outputs;  ///< An empty name is one that is left out.
  std::vector<std::string> reads;            ///< Its inputs, and what its subgraphs read from outside.
  std::map<std::string, Attribute> attributes;

  bool has(const std::string& key) const { return attributes.count(key) != 0; }
  float real(const std::string& key, float fallback) const;
  std::int64_t integer(const std::string& key, std::int64_t fallback) const;
  Shape integers(const std::string& key, Shape fallback = {}) const;
  std::string text(const std::string& key, const std::string& fallback) const;
};

struct Port {
  static constexpr std::int64_t kDynamic = -1;
  std::string name;
  DataType type = DataType::f32;
  std::optional<Shape> shape;
};

struct Body {
  std::vector<Layer> layers;  ///< A tensor's one writer comes before its readers.
  std::vector<std::pair<std::string, Tensor>> constants;
  std::vector<Port> inputs;  ///< Less those that are constants too.
  std::vector<std::string> outputs;
};

struct File {
  std::string path;
  int opset = 0;
  std::map<std::string, std::string> metadata;
  Body body;
};

/// Throws InputError, with the cause but not the path, when the file is broken.
File parse(const std::string& path);

}  // namespace saccade::onnx
