// Protobuf's binary format, read without a schema and without copying.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace saccade::formats {

constexpr std::size_t kMaxWireFields = 1000000;

/// `number` is set for a varint, and otherwise `bytes`.
struct WireField {
  enum Type : std::uint32_t { varint = 0, fixed64 = 1, delimited = 2, fixed32 = 5 };
  std::uint32_t id = 0;
  Type type = varint;
  std::uint64_t number = 0;
  std::string_view bytes;
};

/// A file of at most INT_MAX bytes. Its errors are InputErrors that give the byte, but not the path.
class WireFile {
 public:
  /// `kind` is what the file should be, as "a Caffe file".
  WireFile(std::string_view bytes, const char* kind) : bytes_(bytes), kind_(kind) {}

  /// `message` is the file's bytes, or those of a field in it.
  void for_each_field(std::string_view message, const std::function<void(const WireField&)>& visit) const;

  /// `place` is a part of the file.
  [[noreturn]] void refuse(std::string_view place) const;

 private:
  std::string_view bytes_;
  const char* kind_;
};

/// A WireFile's bytes. It first steps over the outermost fields without reading their contents, and refuses a
/// file that they do not fill exactly. Its errors are as WireFile's.
std::string read_wire_file(const std::string& path, const char* kind);

}  // namespace saccade::formats
