#include "runtime/formats/onnx/translate/structure.h"

#include <fmt/core.h>

#include <map>

#include "runtime/formats/common/wire_fields.h"
#include "saccade/error.h"

namespace saccade::onnx {
namespace {

constexpr const char* kOnnxFile = "an ONNX file";

class StructureCheck {
 public:
  enum Part {
    model,
    graph,
    node,
    attribute,
    stored_tensor,
    port,
    port_type,
    tensor_type,
    dims,
    list,
    weights
  };

  explicit StructureCheck(std::string_view bytes) : file_(bytes, kOnnxFile) {}

  void walk(std::string_view message, Part part, int depth) {
    if (depth > kMaxMessageDepth)
      throw InputError(fmt::format("its subgraphs nest past the limit of {} messages", kMaxMessageDepth));
    file_.for_each_field(message, [&](const formats::WireField& field) {
      const auto inner = inner_parts().find({part, field.id});
      const bool known = inner != inner_parts().end();
      if (known && inner->second == weights) return;
      fields_ += known && inner->second == list ? 1 + field.bytes.size() / 8 : 1;
      if (fields_ > formats::kMaxWireFields)
        throw InputError(
            fmt::format("it is over the limit of {} fields, weights aside", formats::kMaxWireFields));
      if (known && inner->second != list) walk(field.bytes, inner->second, depth + 1);
    });
  }

 private:
  static constexpr int kMaxMessageDepth = 64;

  /// The fields of wire.proto that can hold many of something.
  static const std::map<std::pair<Part, std::uint32_t>, Part>& inner_parts() {
    static const std::map<std::pair<Part, std::uint32_t>, Part> kParts{{{model, 7}, graph},
                                                                       {{graph, 1}, node},
                                                                       {{graph, 5}, stored_tensor},
                                                                       {{graph, 11}, port},
                                                                       {{graph, 12}, port},
                                                                       {{node, 5}, attribute},
                                                                       {{attribute, 5}, stored_tensor},
                                                                       {{attribute, 6}, graph},
                                                                       {{attribute, 7}, list},
                                                                       {{attribute, 8}, list},
                                                                       {{stored_tensor, 1}, list},
                                                                       {{stored_tensor, 4}, weights},
                                                                       {{stored_tensor, 5}, weights},
                                                                       {{stored_tensor, 7}, weights},
                                                                       {{stored_tensor, 10}, weights},
                                                                       {{stored_tensor, 11}, weights},
                                                                       {{port, 2}, port_type},
                                                                       {{port_type, 1}, tensor_type},
                                                                       {{tensor_type, 2}, dims}};
    return kParts;
  }

  formats::WireFile file_;
  std::size_t fields_ = 0;
};

}  // namespace

std::string read_sound_bytes(const std::string& path) {
  std::string bytes = formats::read_wire_file(path, kOnnxFile);
  StructureCheck(bytes).walk(bytes, StructureCheck::model, 0);
  return bytes;
}

}  // namespace saccade::onnx
