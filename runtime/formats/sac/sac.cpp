#include "runtime/formats/sac/sac.h"

#include <zlib.h>

#include "base/files.h"
#include "base/input_file.h"
#include "runtime/formats/sac/archive.h"
#include "runtime/graph/builder.h"
#include "runtime/plan/conv.h"

namespace saccade::sac {
namespace {

/// As in PNG's, a transfer that treats the file as text changes the signature.
constexpr std::string_view kSignature = "\x89SAC\r\n\x1a\n";
constexpr std::uint32_t kVersion = 1;
constexpr std::size_t kHeaderBytes = 24;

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

struct Header {
  std::uint32_t version = 0, sum = 0;
  std::uint64_t size = 0;
};

/// `bytes` need be no more than the file's first kHeaderBytes.
Header read_header(std::string_view bytes) {
  if (bytes.substr(0, kSignature.size()) != kSignature.substr(0, bytes.size()))
    throw InputError(bytes.substr(1, 3) == "SAC" ? "it was damaged by being copied as text"
                                                 : "it is not a .sac file");
  if (bytes.size() < kHeaderBytes)
    throw InputError(fmt::format("it is cut short, at {} bytes", bytes.size()));
  Header header;
  Reader(bytes, kSignature.size())(header.version, header.sum, header.size);
  if (header.version != kVersion)
    throw InputError(
        fmt::format("it is version {} of the format, and this saccade reads version {}: update "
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

void check_weights(const Graph& graph, const Node& node) {
  bool usable = true;
  if (const auto* conv = std::get_if<op::Conv>(&node.op))
    usable =
        conv->int8 ? conv->binary || graph.values[node.inputs[0]].quantisation : conv->weights != nullptr;
  if (const auto* deconv = std::get_if<op::Deconv>(&node.op)) usable = deconv->weights != nullptr;
  if (!usable) throw InputError(fmt::format("layer {} has no usable weights", node.name));
}

/// A checksum shows only that the file is as it was written, and anyone can write one.
void check_model(Model& model) {
  infer_shapes(model.graph);
  for (const Node& node : model.graph.nodes) check_weights(model.graph, node);
  check_finite_weights(model.graph);
  if (model.head) check_head(model.graph, *model.head);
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
  std::string bytes(kHeaderBytes, '\0'), header(kSignature);
  Writer{bytes}(stored);
  if (bytes.size() > kMaxFileBytes)
    throw InputError(
        fmt::format("{} would take {} bytes, which is too many for a .sac file", model.path, bytes.size()));
  Writer{header}(kVersion, checksum(std::string_view(bytes).substr(kHeaderBytes)),
                 std::uint64_t{bytes.size()});
  std::copy(header.begin(), header.end(), bytes.begin());
  return bytes;
}

Model decode_sac(std::string_view bytes, const std::string& path) {
  Model model;
  model.path = path;
  in_file(path, [&] {
    const Header header = read_header(bytes);
    check_size(header, bytes.size());
    if (header.sum != checksum(bytes.substr(kHeaderBytes)))
      throw InputError("it is corrupt: its checksum does not match its contents");
    Reader reader(bytes, kHeaderBytes);
    reader(model);
    reader.expect_end();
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
