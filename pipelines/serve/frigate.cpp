#include "pipelines/serve/frigate.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <nlohmann/json.hpp>

#include "pipelines/serve/offer.h"
#include "runtime/image/image.h"

namespace saccade::serve {
namespace {

using Header = nlohmann::json;

constexpr std::size_t kMaxHeaderBytes = 1024;
constexpr int kMaxTensorSide = 8192;
constexpr std::size_t kRowBytes = 6 * sizeof(float), kReplyBytes = kMaxFrigateDetections * kRowBytes;

struct TensorLayout {
  int width, height;
  bool planar;
};

TensorLayout layout_in(const Header& header) {
  std::vector<int> sides;
  const auto shape = header.find("shape");
  if (shape != header.end() && shape->is_array())
    for (const Header& side : *shape)
      sides.push_back(side.is_number_unsigned() && side <= kMaxTensorSide ? side.get<int>() : 0);
  // The batch, of one, may come first, third or last.
  const auto batch = std::find(sides.begin(), sides.end(), 1);
  if (sides.size() == 4 && batch != sides.end()) sides.erase(batch);
  if (sides.size() == 3 && std::min({sides[0], sides[1], sides[2]}) > 0) {
    if (sides[2] == 3) return {sides[1], sides[0], false};
    if (sides[0] == 3) return {sides[2], sides[1], true};
  }
  throw InputError(
      fmt::format("the shape must be [1,H,W,3] or [1,3,H,W], with sides of 1 to {}", kMaxTensorSide));
}

/// Frigate's floats are bytes, or bytes over 255, and its header does not say which. Only the second kind has
/// fractions.
std::string bytes_of_floats(std::string_view tensor) {
  std::vector<float> values(tensor.size() / sizeof(float));
  std::memcpy(values.data(), tensor.data(), tensor.size());
  bool fractions = false, beyond_one = false;
  for (const float value : values) {
    if (!(value >= 0 && value <= 255))
      throw InputError("a float32 tensor must be from 0 to 1, or from 0 to 255");
    fractions |= value > 0 && value < 1;
    beyond_one |= value > 1;
  }
  const float gain = fractions && !beyond_one ? 255 : 1;
  std::string bytes(values.size(), 0);
  for (std::size_t i = 0; i < values.size(); ++i) bytes[i] = static_cast<char>(std::lrint(values[i] * gain));
  return bytes;
}

Image image_of(std::string_view bytes, const TensorLayout& layout) {
  Image image(layout.width, layout.height);
  if (!layout.planar) {
    std::memcpy(image.pixels.data(), bytes.data(), bytes.size());
    return image;
  }
  const std::size_t area = bytes.size() / 3;
  for (std::size_t channel = 0; channel < 3; ++channel)
    for (std::size_t i = 0; i < area; ++i) image.pixels[3 * i + channel] = bytes[channel * area + i];
  return image;
}

Frame picture_in(const Header& header, std::string_view tensor) {
  const TensorLayout layout = layout_in(header);
  const auto type = header.find("dtype");
  if (type == header.end() || (*type != "uint8" && *type != "float32"))
    throw InputError("the dtype must be uint8 or float32");
  const bool floats = *type == "float32";
  const std::size_t size = (floats ? sizeof(float) : 1) * 3 * layout.width * layout.height;
  if (tensor.size() != size)
    throw InputError(
        fmt::format("the tensor has {} bytes, and its header calls for {}", tensor.size(), size));
  return to_frame(floats ? image_of(bytes_of_floats(tensor), layout) : image_of(tensor, layout));
}

}  // namespace

FrigateRequest parse_frigate_request(const std::vector<std::string_view>& parts, bool bgr) {
  Header header;
  if (!parts.empty() && parts[0].size() <= kMaxHeaderBytes) header = Header::parse(parts[0], nullptr, false);
  if (!header.is_object())
    throw InputError(fmt::format("a request begins with a JSON object of at most {} bytes", kMaxHeaderBytes));
  if (header.contains("model_request")) return {FrigateRequest::Kind::handshake};
  if (header.contains("model_data")) return {FrigateRequest::Kind::upload};
  if (parts.size() != 2) throw InputError("a request has two parts: a header and a tensor");
  Frame picture = picture_in(header, parts[1]);
  if (bgr) picture.format = PixelFormat::bgr;
  return {FrigateRequest::Kind::picture, std::move(picture)};
}

std::string frigate_rows(const FrameResult& result, const LabelMap& label_map) {
  const auto width = static_cast<float>(result.width), height = static_cast<float>(result.height);
  std::string reply;
  for (const Detection& box : result.detections) {
    const std::optional<int> index = label_map.index_of(result.label(box));
    if (!index) continue;
    const float row[] = {static_cast<float>(*index),
                         box.score,
                         box.y1 / height,
                         box.x1 / width,
                         box.y2 / height,
                         box.x2 / width};
    reply.append(reinterpret_cast<const char*>(row), kRowBytes);
  }
  reply.resize(kReplyBytes);
  return reply;
}

std::string frigate_error(const std::string& cause) {
  const std::string reply = json_text({{"error", cause}});
  return reply.size() == kReplyBytes ? reply + " " : reply;
}

}  // namespace saccade::serve
