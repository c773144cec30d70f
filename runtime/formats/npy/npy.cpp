#include "runtime/formats/npy/npy.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <string_view>

#include "base/files.h"
#include "base/input_file.h"
#include "runtime/formats/common/packed_numbers.h"
#include "runtime/graph/graph.h"

namespace saccade::npy {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr std::size_t kMaxAxes = 64;  ///< NumPy's own limit.
constexpr std::size_t kMaxNpyHeader = 65535;
constexpr const char* kMalformed = "its header is malformed";

/// What follows a key of the header, which is a Python dictionary, up to `closer`.
std::string_view field(std::string_view header, std::string_view key, std::string_view opener,
                       std::string_view closer) {
  const std::size_t colon = header.find(':', header.find(key));
  const std::size_t start = header.find_first_of(opener, colon);
  const std::size_t end = start == std::string_view::npos ? start : header.find_first_of(closer, start + 1);
  if (end == std::string_view::npos) throw InputError(kMalformed);
  return header.substr(start + 1, end - start - 1);
}

Shape shape_of(std::string_view list) {
  Shape shape;
  while (list.find_first_not_of(' ') != std::string_view::npos) {
    const std::size_t comma = std::min(list.find(','), list.size());
    const std::optional<double> dim = parse_number(list.substr(0, std::min(comma, list.find('L'))));
    if (!dim || *dim < 0 || *dim > 1e15 || *dim != std::floor(*dim) || shape.size() > kMaxAxes)
      throw InputError(kMalformed);
    shape.push_back(static_cast<std::int64_t>(*dim));
    list.remove_prefix(std::min(comma + 1, list.size()));
  }
  return shape;
}

formats::Packing packing_of(std::string_view type) {
  if (type.size() == 3 && std::string_view("1248").find(type[2]) != std::string_view::npos) {
    const int bytes = type[2] - '0';
    if (type[1] == 'f' && bytes > 1) return {formats::Packing::Kind::real, bytes};
    if (type[1] == 'i') return {formats::Packing::Kind::signed_integer, bytes};
    if (type[1] == 'u' || type[1] == 'b') return {formats::Packing::Kind::unsigned_integer, bytes};
  }
  throw InputError(
      fmt::format("its type, '{}', is not a plain number: save it as float32", type.substr(0, 40)));
}

std::vector<float> from_column_major(const std::vector<float>& numbers, const Shape& shape) {
  std::vector<float> result(numbers.size());
  for (std::size_t position = 0; position < numbers.size(); ++position) {
    std::size_t rest = position, target = 0;
    for (const std::int64_t dim : shape) {
      target = target * dim + rest % dim;
      rest /= dim;
    }
    result[target] = numbers[position];
  }
  return result;
}

FloatTensor decode(InputFile file) {
  const std::string_view head = file.peek(0, 12);
  if (head.compare(0, 2, "PK") == 0)
    throw InputError("it is an .npz archive: save one array with numpy.save");
  if (head.size() < 12 || head.compare(0, kMagic.size(), kMagic) != 0)
    throw InputError("it is not an .npy file");
  const std::size_t first = head[6] == 1 ? 10 : 12;
  std::size_t length = 0;
  for (std::size_t i = first; i-- > 8;) length = length << 8 | static_cast<unsigned char>(head[i]);
  if (length > kMaxNpyHeader)
    throw InputError(fmt::format("its header is over the limit of {} bytes", kMaxNpyHeader));
  const std::string header(file.peek(first, length));
  if (header.size() < length) throw InputError("it is truncated");

  const std::string_view type = field(header, "descr", "'\"", "'\"");
  const formats::Packing packing = packing_of(type);
  FloatTensor tensor{"", shape_of(field(header, "shape", "(", ")"))};
  const auto needed = static_cast<std::size_t>(formats::checked_count(tensor.dims)) * packing.bytes;
  const std::size_t start = first + length;
  const auto check_size = [&](std::size_t size) {
    if (size != start + needed)
      throw InputError(fmt::format("{} needs {} bytes, but it has {}", to_string(tensor.dims), needed,
                                   size - std::min(size, start)));
  };
  check_size(file.size());
  std::string bytes = std::move(file).read();
  check_size(bytes.size());
  if (type[0] == '>')
    for (std::size_t at = start; at < bytes.size(); at += packing.bytes)
      std::reverse(&bytes[at], &bytes[at] + packing.bytes);
  tensor.values = formats::unpack(std::string_view(bytes).substr(start), packing);
  if (field(header, "fortran_order", ":", ",}").find("True") != std::string_view::npos)
    tensor.values = from_column_major(tensor.values, tensor.dims);
  return tensor;
}

}  // namespace

FloatTensor read_npy(const std::string& path) {
  return in_file(path, [&] { return decode(InputFile(path, kMaxFileBytes)); });
}

std::string encode_npy(const FloatTensor& tensor) {
  std::string header = "{'descr': '<f4', 'fortran_order': False, 'shape': (";
  for (const std::int64_t dim : tensor.dims) header += std::to_string(dim) + ", ";
  header += "), }";
  // The numbers start on a multiple of 64.
  header.append(63 - (kMagic.size() + 4 + header.size()) % 64, ' ') += '\n';
  std::string bytes(kMagic);
  bytes += {'\1', '\0', static_cast<char>(header.size() & 0xFF), static_cast<char>(header.size() >> 8)};
  bytes += header;
  if (!tensor.values.empty())
    bytes.append(reinterpret_cast<const char*>(tensor.values.data()), tensor.values.size() * sizeof(float));
  return bytes;
}

}  // namespace saccade::npy
