#include "runtime/formats/sac/sac.h"

#include <fmt/core.h>
#include <zlib.h>

#include <algorithm>
#include <cmath>

#include "base/files.h"
#include "base/input_file.h"
#include "runtime/formats/sac/contents.h"
#include "runtime/graph/builder.h"
#include "runtime/plan/conv.h"

namespace saccade::sac {
namespace {

/// As in PNG's, a transfer that treats the file as text changes the signature.
constexpr std::string_view kSignature = "\x89SAC\r\n\x1a\n";
constexpr std::uint32_t kVersion = 2;

std::uint32_t checksum(std::string_view bytes) {
  return static_cast<std::uint32_t>(crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
}

/// Reduces XNOR layers to their signs, and drops the biases that `int8` holds too.
void compact(Graph& graph) {
  for (Node& node : graph.nodes) {
    auto* conv = std::get_if<op::Conv>(&node.op);
    if (conv == nullptr) continue;
    if (conv->binary && !conv->int8) {
      const hal::Conv lowered = plan::lower_conv(graph, node, true);
      conv->int8 = op::Conv::Int8{lowered.codes, lowered.multiplier, lowered.bias};
    }
    if (conv->int8) {
      conv->weights.reset();
      conv->bias.clear();
    }
  }
}

/// As it lies after the signature.
struct Header {
  std::uint32_t version = 0, sum = 0;
  std::uint64_t size = 0;
};
static_assert(kSignature.size() + sizeof(Header) == kHeaderBytes);

/// `bytes` need be no more than the file's first kHeaderBytes.
Header read_header(std::string_view bytes) {
  if (bytes.substr(0, kSignature.size()) != kSignature.substr(0, bytes.size()))
    throw InputError(bytes.substr(1, 3) == "SAC" ? "it was damaged by being copied as text"
                                                 : "it is not a .sac file");
  if (bytes.size() < kHeaderBytes)
    throw InputError(fmt::format("it is cut short, at {} bytes", bytes.size()));
  Header header;
  std::copy_n(&bytes[kSignature.size()], sizeof header, reinterpret_cast<char*>(&header));
  if (header.version < 1 || header.version > kVersion)
    throw InputError(
        fmt::format("it is version {} of the format, and this saccade reads 1 to {}: update "
                    "saccade, or quantise the model again",
                    header.version, kVersion));
  return header;
}

void check_size(const Header& header, std::size_t size) {
  if (header.size != size)
    throw InputError(fmt::format("it is {}: it has {} bytes, and should have {}",
                                 header.size > size ? "cut short" : "too long", size, header.size));
}

bool all_finite(const std::vector<float>& numbers) {
  return std::all_of(numbers.begin(), numbers.end(), [](float x) { return std::isfinite(x); });
}

bool has_usable_codes(const op::Conv& conv, const Value& input) {
  const Codes& codes = conv.int8->codes;
  if (codes == nullptr) return false;
  if (!conv.binary) return input.quantisation.has_value();
  return std::all_of(codes->begin(), codes->end(), [](std::int8_t code) { return code == 1 || code == -1; });
}

void check_weights(const Graph& graph, const Node& node) {
  bool usable = true;
  if (const auto* conv = std::get_if<op::Conv>(&node.op))
    usable = conv->int8 ? has_usable_codes(*conv, graph.values[node.inputs[0]]) : conv->weights != nullptr;
  if (const auto* deconv = std::get_if<op::Deconv>(&node.op)) usable = deconv->weights != nullptr;
  if (!usable) throw InputError(fmt::format("layer {} has no usable weights", node.name));
}

/// A checksum shows only that the file is as it was written, and anyone can write one.
void check_model(Model& model) {
  infer_shapes(model.graph);
  for (const Node& node : model.graph.nodes) check_weights(model.graph, node);
  check_finite_weights(model.graph);
  if (model.head) check_head(model.graph, *model.head);
  for (std::size_t i = 0; model.head && i < model.head->levels.size(); ++i)
    if (model.head->levels[i].coding.objectness == hal::ScoreFunction::softmax)
      throw InputError("its head's objectness cannot be a softmax");
  const int classes = model.head ? model.head->classes : 0;
  if (model.head && !model.labels.empty() && model.labels.size() != static_cast<std::size_t>(classes))
    throw InputError(fmt::format("it has {} labels for {} classes", model.labels.size(), classes));
  for (const int id : model.classes)
    if (id < 0 || id >= classes) throw InputError(fmt::format("it selects class {} of {}", id, classes));
  const Preprocessing& input = model.preprocessing;
  if (!all_finite({input.fill, input.mean[0], input.mean[1], input.mean[2], input.scale[0], input.scale[1],
                   input.scale[2]}))
    throw InputError("its pre-processing is not finite");
  if (std::count(input.scale.begin(), input.scale.end(), 0.F) != 0) throw InputError("it scales pixels by 0");
  if (model.score < 0 || model.score > 1)
    throw InputError(fmt::format("its score threshold is {}", model.score));
}

}  // namespace

std::string encode_sac(const Model& model) {
  Model stored = model;
  compact(stored.graph);
  const std::string contents = write_version_2(stored);
  const Header header{kVersion, checksum(contents), kHeaderBytes + contents.size()};
  if (header.size > kMaxFileBytes)
    throw InputError(
        fmt::format("{} would take {} bytes, which is too many for a .sac file", model.path, header.size));
  return std::string(kSignature).append(reinterpret_cast<const char*>(&header), sizeof header) + contents;
}

Model decode_sac(std::string_view bytes, const std::string& path) {
  Model model;
  model.path = path;
  in_file(path, [&] {
    const Header header = read_header(bytes);
    check_size(header, bytes.size());
    if (header.sum != checksum(bytes.substr(kHeaderBytes)))
      throw InputError("it is corrupt: its checksum does not match its contents");
    if (header.version == 1)
      read_version_1(bytes, model);
    else
      read_version_2(bytes, model);
    check_model(model);
  });
  return model;
}

Model read_sac(const std::string& path) {
  const std::string bytes = in_file(path, [&] {
    InputFile file(path, kMaxFileBytes);
    const Header header = read_header(file.peek(0, kHeaderBytes));
    check_size(header, file.size());
    return std::move(file).read();
  });
  return decode_sac(bytes, path);
}

}  // namespace saccade::sac
