#include "runtime/formats/onnx/translate/stored_tensor.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <fstream>

#include "base/files.h"
#include "runtime/formats/common/packed_numbers.h"
#include "saccade/error.h"
#include "wire.pb.h"

namespace saccade::onnx {
namespace {

namespace fs = std::filesystem;

formats::Packing packing_of(DataType type) {
  using Kind = formats::Packing::Kind;
  switch (type) {
    case DataType::f16: return {Kind::real, 2};
    case DataType::f32: return {Kind::real, 4};
    case DataType::f64: return {Kind::real, 8};
    case DataType::bf16: return {Kind::bfloat, 2};
    case DataType::i8: return {Kind::signed_integer, 1};
    case DataType::i16: return {Kind::signed_integer, 2};
    case DataType::i32: return {Kind::signed_integer, 4};
    case DataType::i64: return {Kind::signed_integer, 8};
    case DataType::boolean:
    case DataType::u8: return {Kind::unsigned_integer, 1};
    case DataType::u16: return {Kind::unsigned_integer, 2};
    case DataType::u32: return {Kind::unsigned_integer, 4};
    case DataType::u64: return {Kind::unsigned_integer, 8};
    case DataType::text: break;
  }
  throw InputError(fmt::format("its type, number {}, is not one that saccade reads", static_cast<int>(type)));
}

/// The numbers of a tensor that uses the typed fields rather than raw bytes.
std::vector<float> listed_numbers(const wire::Tensor& stored, DataType type) {
  const auto convert = [](const auto& field) { return std::vector<float>(field.begin(), field.end()); };
  if (type == DataType::f32) return convert(stored.floats());
  if (type == DataType::f64) return convert(stored.doubles());
  if (type == DataType::i64) return convert(stored.longs());
  if (type == DataType::u32 || type == DataType::u64) return convert(stored.unsigned_longs());
  if (!is_real(type)) return convert(stored.words());
  const std::vector<std::uint16_t> halves(stored.words().begin(), stored.words().end());
  return formats::unpack({reinterpret_cast<const char*>(halves.data()), 2 * halves.size()}, packing_of(type));
}

std::string external_field(const wire::Tensor& stored, const char* key) {
  for (const wire::Pair& pair : stored.external())
    if (pair.key() == key) return pair.value();
  return "";
}

std::int64_t external_number(const wire::Tensor& stored, const char* key, std::int64_t fallback) {
  const std::string text = external_field(stored, key);
  if (text.empty()) return fallback;
  const std::optional<double> number = parse_number(text);
  if (!number || *number < 0) throw InputError(fmt::format("its external {} is '{}'", key, text));
  return to_integer(*number);
}

bool is_within(const fs::path& file, const fs::path& folder) {
  return std::mismatch(folder.begin(), folder.end(), file.begin(), file.end()).first == folder.end();
}

/// A link may lead to the model's folder, or to the one that the model itself links into, as in a download
/// cache; nowhere else.
fs::path locate(const fs::path& model, const std::string& location) {
  const fs::path relative(location), folder = fs::absolute(model).parent_path();
  const InputError outside(fmt::format("its external data, '{}', is outside the model's folder", location));
  if (relative.is_absolute() || std::count(relative.begin(), relative.end(), "..") != 0)
    throw InputError(outside);
  std::error_code error;
  fs::path file = fs::canonical(folder / relative, error);
  if (error || !fs::is_regular_file(file, error))
    throw InputError(fmt::format("its external data, '{}', is not beside the model", location));
  if (!is_within(file, fs::canonical(folder)) && !is_within(file, fs::canonical(model).parent_path()))
    throw InputError(outside);
  return file;
}

}  // namespace

std::string TensorReader::read_external(const wire::Tensor& stored, std::int64_t bytes) {
  const std::string location = external_field(stored, "location");
  const fs::path path = locate(model_path_, location);
  const std::int64_t offset = external_number(stored, "offset", 0);
  const std::int64_t length = external_number(stored, "length", bytes);
  const auto size = static_cast<std::int64_t>(fs::file_size(path));
  if (length != bytes) throw InputError(fmt::format("it needs {} bytes, but names {}", bytes, length));
  if (offset + bytes > size)
    throw InputError(
        fmt::format("'{}' should have at least {} bytes, but has {}", location, offset + bytes, size));
  // Tied weights may share bytes, but a small file may not stand for a huge model.
  if ((bytes_read_[path.string()] += bytes) > 4 * size)
    throw InputError(fmt::format("the tensors in '{}' overlap", location));

  std::string result(bytes, '\0');
  std::ifstream stream(path, std::ios::binary);
  if (!stream.seekg(offset).read(result.data(), bytes))
    throw InputError(fmt::format("cannot read '{}'", location));
  return result;
}

Tensor TensorReader::take(wire::Tensor& stored) try {
  const auto type = static_cast<DataType>(stored.type());
  const formats::Packing packing = packing_of(type);
  const Shape shape(stored.dims().begin(), stored.dims().end());
  const std::int64_t count = formats::checked_count(shape);

  std::string raw;
  raw.swap(*stored.mutable_raw());
  if (stored.location() == 1) raw = read_external(stored, count * packing.bytes);
  if (!raw.empty() && static_cast<std::int64_t>(raw.size()) != count * packing.bytes)
    throw InputError(
        fmt::format("{} needs {} bytes, but it has {}", to_string(shape), count * packing.bytes, raw.size()));
  std::vector<float> numbers = raw.empty() ? listed_numbers(stored, type) : formats::unpack(raw, packing);
  if (static_cast<std::int64_t>(numbers.size()) != count)
    throw InputError(
        fmt::format("{} needs {} numbers, but it has {}", to_string(shape), count, numbers.size()));
  if (std::any_of(numbers.begin(), numbers.end(), [](float x) { return std::isnan(x); }))
    throw InputError("it holds NaN, so training diverged or the file is damaged");
  return constant(shape, std::move(numbers), type);
} catch (const InputError& error) {
  throw InputError(fmt::format("tensor '{}': {}", stored.name(), error.what()));
}

}  // namespace saccade::onnx
