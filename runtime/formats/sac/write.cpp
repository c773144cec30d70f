#include <google/protobuf/io/coded_stream.h>

#include <algorithm>
#include <cmath>

#include "runtime/formats/common/wire_fields.h"
#include "runtime/formats/sac/contents.h"
#include "runtime/formats/sac/schema.h"

namespace saccade::sac {
namespace {

std::string varint(std::uint64_t number) {
  std::uint8_t bytes[10];
  return {bytes, google::protobuf::io::CodedOutputStream::WriteVarint64ToArray(number, bytes)};
}

std::string tagged(Tag tag, std::string_view bytes) {
  const std::uint32_t key = static_cast<std::uint32_t>(tag) << 3U | formats::WireField::delimited;
  return (varint(key) + varint(bytes.size())).append(bytes);
}

/// The same, or nothing for no bytes.
std::string unless_empty(Tag tag, std::string_view bytes) { return bytes.empty() ? "" : tagged(tag, bytes); }

template <class List>
std::string_view bytes_of(const List& list) {
  return {reinterpret_cast<const char*>(list.data()), list.size() * sizeof list[0]};
}

std::string named_field(const char* name, const std::string& values) {
  return tagged(Tag::field, tagged(Tag::name, name) + values);
}

template <class Record>
std::string encode_record(const Record& record);

// Each `encode_values` gives what follows a field's name, and nothing where the field is to be left out.

std::string encode_values(const std::string& text) { return unless_empty(Tag::texts, text); }

std::string encode_values(const std::vector<float>& numbers) {
  return unless_empty(Tag::numbers, bytes_of(numbers));
}

template <std::size_t Size>
std::string encode_values(const std::array<float, Size>& numbers) {
  return tagged(Tag::numbers, bytes_of(numbers));
}

std::string encode_values(const Floats& numbers) {
  return numbers ? tagged(Tag::numbers, bytes_of(*numbers)) : "";
}

std::string encode_values(const std::vector<std::int8_t>& codes) {
  return unless_empty(Tag::codes, bytes_of(codes));
}

std::string encode_values(const Codes& codes) {
  if (!codes) return "";
  const auto is_sign = [](std::int8_t code) { return code == 1 || code == -1; };
  if (!std::all_of(codes->begin(), codes->end(), is_sign)) return tagged(Tag::codes, bytes_of(*codes));
  std::vector<std::uint8_t> bits(1 + (codes->size() + 7) / 8);
  bits[0] = static_cast<std::uint8_t>(8 * (bits.size() - 1) - codes->size());
  for (std::size_t i = 0; i < codes->size(); ++i) bits[1 + i / 8] |= ((*codes)[i] > 0 ? 1U : 0U) << (i % 8);
  return tagged(Tag::signs, bytes_of(bits));
}

template <class Item>
std::string encode_values(const std::vector<Item>& list) {
  std::string bytes;
  for (const Item& item : list) {
    if constexpr (std::is_integral_v<Item>)
      bytes += varint(static_cast<std::uint64_t>(item));
    else if constexpr (std::is_same_v<Item, std::string>)
      bytes += tagged(Tag::texts, item);
    else
      bytes += tagged(Tag::records, encode_record(item));
  }
  return std::is_integral_v<Item> ? unless_empty(Tag::integers, bytes) : bytes;
}

template <class Record>
std::string encode_values(const std::optional<Record>& record) {
  return record ? tagged(Tag::records, encode_record(*record)) : "";
}

/// A record of one field, which has the operation's name and holds its attributes.
std::string encode_values(const Op& op) {
  const auto as_field = [](const auto& attributes) {
    return named_field(Schema<std::decay_t<decltype(attributes)>>::kName,
                       tagged(Tag::records, encode_record(attributes)));
  };
  return tagged(Tag::records, std::visit(as_field, op));
}

template <class Member>
std::string encode_values(const Member& value) {
  if constexpr (std::is_enum_v<Member>)
    return value == Member{} ? "" : tagged(Tag::texts, name_of(value));
  else if constexpr (std::is_integral_v<Member>)
    return value == Member{} ? "" : tagged(Tag::integers, varint(static_cast<std::uint64_t>(value)));
  else if constexpr (std::is_same_v<Member, float>)
    return value == 0 && !std::signbit(value) ? "" : encode_values(std::array{value});
  else
    return unless_empty(Tag::records, encode_record(value));
}

template <class Record>
std::string encode_record(const Record& record) {
  std::string bytes;
  for_each_stored<Record>([&](const char* name, auto member) {
    if (const std::string values = encode_values(record.*member); !values.empty())
      bytes += named_field(name, values);
  });
  return bytes;
}

}  // namespace

std::string write_version_2(const Model& model) { return encode_record(model); }

}  // namespace saccade::sac
