#include "runtime/formats/common/wire_fields.h"

#include <fmt/core.h>
#include <google/protobuf/io/coded_stream.h>

#include <climits>
#include <optional>

#include "base/input_file.h"

namespace saccade::formats {
namespace {

/// A field's tag, and its number or its length.
struct FieldHead {
  WireField field;
  std::size_t size = 0;
  std::uint64_t content_size = 0;
};

/// Empty unless `bytes` begin as a field does.
std::optional<FieldHead> read_field_head(std::string_view bytes) {
  google::protobuf::io::CodedInputStream stream(reinterpret_cast<const std::uint8_t*>(bytes.data()),
                                                static_cast<int>(bytes.size()));
  const std::uint32_t tag = stream.ReadTag();
  WireField field{tag >> 3U, static_cast<WireField::Type>(tag & 7U)};
  std::uint64_t length = field.type == WireField::fixed64 ? 8 : field.type == WireField::fixed32 ? 4 : 0;
  const bool read = field.type == WireField::varint      ? stream.ReadVarint64(&field.number)
                    : field.type == WireField::delimited ? stream.ReadVarint64(&length)
                                                         : length != 0;
  if (field.id == 0 || !read || length > INT_MAX) return std::nullopt;
  return FieldHead{field, static_cast<std::size_t>(stream.CurrentPosition()), length};
}

[[noreturn]] void refuse_at(std::size_t byte, const char* kind) {
  throw InputError(fmt::format("at byte {}, it is damaged or truncated, or is not {}", byte, kind));
}

}  // namespace

void WireFile::refuse(std::string_view place) const {
  refuse_at(static_cast<std::size_t>(place.data() - bytes_.data()), kind_);
}

void WireFile::for_each_field(std::string_view message,
                              const std::function<void(const WireField&)>& visit) const {
  while (!message.empty()) {
    std::optional<FieldHead> head = read_field_head(message);
    if (!head || head->content_size > message.size() - head->size) refuse(message);
    head->field.bytes = message.substr(head->size, head->content_size);
    message.remove_prefix(head->size + head->content_size);
    visit(head->field);
  }
}

std::string read_wire_file(const std::string& path, const char* kind) {
  constexpr std::size_t kLongestHead = 20;  // Two varints.
  InputFile file(path, INT_MAX);
  std::size_t end = 0;
  for (std::size_t fields = 0; !file.peek(end, 1).empty(); ++fields) {
    if (fields == kMaxWireFields)
      throw InputError(fmt::format("it is over the limit of {} fields, or is not {}", kMaxWireFields, kind));
    const std::optional<FieldHead> head = read_field_head(file.peek(end, kLongestHead));
    if (!head) refuse_at(end, kind);
    end += head->size + head->content_size;
  }
  if (end > file.size())
    throw InputError(fmt::format("it has {} bytes, but should have at least {}: it is truncated, or not {}",
                                 file.size(), end, kind));
  return std::move(file).read();
}

}  // namespace saccade::formats
