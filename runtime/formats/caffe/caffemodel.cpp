#include "runtime/formats/caffe/caffemodel.h"

#include <fmt/core.h>
#include <google/protobuf/io/coded_stream.h>

#include <algorithm>
#include <string_view>

#include "base/input_file.h"
#include "runtime/formats/common/packed_numbers.h"
#include "runtime/formats/common/wire_fields.h"

namespace saccade::caffe {
namespace {

constexpr const char* kCaffeFile = "a Caffe file";
constexpr std::size_t kMaxBlobs = 64;  ///< For each layer.
constexpr std::size_t kMaxBlobRank = 32;

void append_reals(const formats::WireFile& file, std::string_view bytes, int width,
                  std::vector<float>& numbers) {
  if (bytes.size() % width != 0) file.refuse(bytes);
  std::vector<float> more = formats::unpack(bytes, {formats::Packing::Kind::real, width});
  if (numbers.empty())
    numbers = std::move(more);
  else
    numbers.insert(numbers.end(), more.begin(), more.end());
}

Shape parse_shape(const formats::WireFile& file, std::string_view message) {
  Shape shape;
  file.for_each_field(message, [&](const formats::WireField& field) {
    if (field.type == formats::WireField::varint) shape.push_back(static_cast<std::int64_t>(field.number));
    google::protobuf::io::CodedInputStream packed(reinterpret_cast<const std::uint8_t*>(field.bytes.data()),
                                                  static_cast<int>(field.bytes.size()));
    for (std::uint64_t dim = 0; shape.size() <= kMaxBlobRank && packed.ReadVarint64(&dim);) {
      shape.push_back(static_cast<std::int64_t>(dim));
    }
    if (shape.size() > kMaxBlobRank) file.refuse(message);
  });
  return shape;
}

Blob parse_blob(const formats::WireFile& file, std::string_view message) {
  enum Id : std::uint32_t {
    num = 1,
    width = 4,
    data = 5,
    shape = 7,
    double_data = 8,
    raw_type = 10,
    raw_data = 12
  };
  enum RawType : std::uint64_t { raw_double, raw_float, raw_half };
  Blob blob;
  std::uint64_t type = raw_float;
  std::string_view raw;
  file.for_each_field(message, [&](const formats::WireField& field) {
    if (field.id >= num && field.id <= width) {
      blob.shape.resize(4, 1);
      blob.shape[field.id - num] = static_cast<std::int64_t>(field.number);
    }
    if (field.id == shape) blob.shape = parse_shape(file, field.bytes);
    if (field.id == data) append_reals(file, field.bytes, 4, blob.numbers);
    if (field.id == double_data) append_reals(file, field.bytes, 8, blob.numbers);
    if (field.id == raw_type) type = field.number;
    if (field.id == raw_data) raw = field.bytes;
  });
  blob.raw = !raw.empty();
  if (blob.raw && type > raw_half) throw InputError("it holds weights that are not floating-point numbers");
  append_reals(file, raw, type == raw_double ? 8 : type == raw_half ? 2 : 4, blob.numbers);
  return blob;
}

/// Where the three generations of the format keep a layer's name and blobs.
struct LayerFormat {
  std::uint32_t name, blobs;
  const LayerFormat* nested;  ///< The first generation is wrapped in the second, as its field 1.
};
constexpr LayerFormat kFirst{1, 50, nullptr}, kSecond{4, 6, &kFirst}, kCurrent{1, 7, nullptr};

void parse_layer(const formats::WireFile& file, std::string_view message, const LayerFormat& format,
                 Blobs& layers) {
  std::string name;
  std::vector<Blob> blobs;
  file.for_each_field(message, [&](const formats::WireField& field) {
    if (field.id == format.name) name = field.bytes;
    if (field.id == format.blobs) blobs.push_back(parse_blob(file, field.bytes));
    if (field.id == 1 && format.nested != nullptr) parse_layer(file, field.bytes, *format.nested, layers);
    if (blobs.size() > kMaxBlobs || layers.size() > kMaxNodes) file.refuse(message);
  });
  if (!blobs.empty()) layers[name] = std::move(blobs);
}

}  // namespace

Blobs read_caffemodel(const std::string& path) {
  const std::string bytes = in_file(path, [&] { return formats::read_wire_file(path, kCaffeFile); });
  Blobs layers;
  const formats::WireFile file(bytes, kCaffeFile);
  const auto visit = [&](const formats::WireField& field) {
    if (field.id == 2 || field.id == 100)
      parse_layer(file, field.bytes, field.id == 2 ? kSecond : kCurrent, layers);
  };
  in_file(path, [&] { file.for_each_field(bytes, visit); });
  return layers;
}

Blob read_binaryproto(const std::string& path) {
  const std::string bytes = in_file(path, [&] { return formats::read_wire_file(path, kCaffeFile); });
  return in_file(path, [&] { return parse_blob({bytes, kCaffeFile}, bytes); });
}

}  // namespace saccade::caffe
