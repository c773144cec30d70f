#include <fmt/format.h>
#include <fmt/ranges.h>
#include <google/protobuf/io/coded_stream.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "base/problems.h"
#include "runtime/formats/common/wire_fields.h"
#include "runtime/formats/sac/contents.h"
#include "runtime/formats/sac/schema.h"

namespace saccade::sac {
namespace {

constexpr std::size_t kMaxFieldsInRecord = 256;
/// Of all fields together. An integer may take one byte in the file and eight in memory.
constexpr std::size_t kMaxIntegers = 8 * kMaxItems;

/// A field's bytes. Those of one that the file leaves out are empty, and read as zero.
using FieldBytes = std::string_view;
using Fields = std::map<std::string_view, FieldBytes>;

/// Takes fields apart into values, whatever the record, and knows the way to the present one for messages.
class FieldReader {
 public:
  explicit FieldReader(std::string_view file) : wire_(file, "a .sac file") {}

  void enter(std::string step) { path_.push_back(std::move(step)); }
  void leave() { path_.pop_back(); }

  [[noreturn]] void fail(const std::string& cause) const {
    throw InputError(fmt::format("model{} {}", fmt::join(path_, ""), cause));
  }

  [[noreturn]] void refuse_unknown(const char* kind, std::string_view name) const {
    fail(fmt::format("has the {} '{}', which this saccade does not know: update saccade", kind,
                     printable(std::string(name.substr(0, 64)))));
  }

  Fields fields_of(std::string_view record) const {
    Fields fields;
    wire_.for_each_field(record, [&](const formats::WireField& field) {
      if (!has_tag(field, Tag::field)) fail("holds something other than fields");
      std::optional<std::string_view> name;
      wire_.for_each_field(field.bytes, [&](const formats::WireField& part) {
        if (has_tag(part, Tag::name)) name = part.bytes;
      });
      if (!name || !fields.emplace(*name, field.bytes).second) fail("has a field with no name of its own");
      if (fields.size() > kMaxFieldsInRecord) fail("has too many fields");
    });
    return fields;
  }

  /// The texts or records of a list.
  std::vector<std::string_view> items(FieldBytes field, Tag tag) {
    std::vector<std::string_view> values;
    for_each_value(field, [&](const formats::WireField& value) {
      if (!has_tag(value, tag)) fail("has values of the wrong kind");
      if (++items_ > kMaxItems) fail("has too many layers, tensors and labels");
      values.push_back(value.bytes);
    });
    return values;
  }

  /// The one text, record or packed run of numbers.
  std::string_view single(FieldBytes field, Tag tag) const {
    std::optional<std::string_view> found;
    for_each_value(field, [&](const formats::WireField& value) {
      if (!has_tag(value, tag)) fail("has a value of the wrong kind");
      if (found) fail("has more than one value");
      found = value.bytes;
    });
    return found.value_or("");
  }

  std::vector<std::int64_t> integers(FieldBytes field, std::int64_t least, std::int64_t most) {
    const std::string_view bytes = single(field, Tag::integers);
    const auto size = static_cast<int>(bytes.size());
    google::protobuf::io::CodedInputStream stream(reinterpret_cast<const std::uint8_t*>(bytes.data()), size);
    std::vector<std::int64_t> values;
    while (stream.CurrentPosition() < size) {
      std::uint64_t bits = 0;
      if (!stream.ReadVarint64(&bits)) wire_.refuse(bytes);
      if (++integers_ > kMaxIntegers) fail("has too many integers");
      const auto value = static_cast<std::int64_t>(bits);
      if (value < least || value > most) fail(fmt::format("cannot be {}", value));
      values.push_back(value);
    }
    return values;
  }

  std::vector<float> numbers(FieldBytes field) const {
    const std::string_view bytes = single(field, Tag::numbers);
    if (bytes.size() % sizeof(float) != 0) wire_.refuse(bytes);
    std::vector<float> values(bytes.size() / sizeof(float));
    std::copy(bytes.begin(), bytes.end(), reinterpret_cast<char*>(values.data()));
    if (std::any_of(values.begin(), values.end(), [](float x) { return std::isnan(x); })) fail("has a NaN");
    return values;
  }

  Codes codes(FieldBytes field) const {
    bool are_signs = false;
    for_each_value(field, [&](const formats::WireField& value) { are_signs = has_tag(value, Tag::signs); });
    const std::string_view bytes = single(field, are_signs ? Tag::signs : Tag::codes);
    if (!are_signs) return std::make_shared<const std::vector<std::int8_t>>(bytes.begin(), bytes.end());
    if (bytes.empty()) wire_.refuse(field);
    // Too many unused bits wrap round to a count that does not match.
    return unpack_signs(bytes.substr(1), 8 * (bytes.size() - 1) - static_cast<std::uint8_t>(bytes[0]));
  }

  /// `values`, which must be `count`; or that many zeros for none.
  template <class Number>
  std::vector<Number> exactly(std::size_t count, std::vector<Number> values) const {
    if (values.empty()) values.resize(count);
    if (values.size() != count) fail(fmt::format("has {} numbers, and should have {}", values.size(), count));
    return values;
  }

 private:
  static bool has_tag(const formats::WireField& field, Tag tag) {
    return field.id == static_cast<std::uint32_t>(tag) && field.type == formats::WireField::delimited;
  }

  void for_each_value(FieldBytes field, const std::function<void(const formats::WireField&)>& visit) const {
    wire_.for_each_field(field, [&](const formats::WireField& part) {
      if (!has_tag(part, Tag::name)) visit(part);
    });
  }

  formats::WireFile wire_;
  std::vector<std::string> path_;
  std::size_t items_ = 0, integers_ = 0;
};

/// Fills records as their Schema says.
class RecordReader {
 public:
  explicit RecordReader(std::string_view file) : reader_(file) {}

  template <class Record>
  void read_record(std::string_view bytes, Record& record) {
    Fields unread = reader_.fields_of(bytes);
    for_each_stored<Record>([&](const char* name, auto member) {
      reader_.enter(std::string(".") + name);
      this->read(take(unread, name), record.*member);
      reader_.leave();
    });
    if (!unread.empty()) reader_.refuse_unknown("field", unread.begin()->first);
  }

 private:
  static FieldBytes take(Fields& fields, const char* name) {
    const auto found = fields.extract(name);
    return found ? found.mapped() : FieldBytes();
  }

  template <class Integer>
  std::vector<std::int64_t> integers(FieldBytes field) {
    return reader_.integers(field, std::numeric_limits<Integer>::min(), std::numeric_limits<Integer>::max());
  }

  void read(FieldBytes field, std::string& text) { text = reader_.single(field, Tag::texts); }
  void read(FieldBytes field, float& number) { number = reader_.exactly(1, reader_.numbers(field))[0]; }
  void read(FieldBytes field, std::vector<float>& numbers) { numbers = reader_.numbers(field); }
  void read(FieldBytes field, Floats& numbers) {
    numbers = field.empty() ? nullptr : share(reader_.numbers(field));
  }
  void read(FieldBytes field, std::vector<std::int8_t>& codes) { codes = *reader_.codes(field); }
  void read(FieldBytes field, Codes& codes) { codes = field.empty() ? nullptr : reader_.codes(field); }

  template <std::size_t Size>
  void read(FieldBytes field, std::array<float, Size>& numbers) {
    std::copy_n(reader_.exactly(Size, reader_.numbers(field)).begin(), Size, numbers.begin());
  }

  template <class Item>
  void read(FieldBytes field, std::vector<Item>& list) {
    list.clear();
    if constexpr (std::is_integral_v<Item>) {
      for (const std::int64_t integer : integers<Item>(field)) list.push_back(static_cast<Item>(integer));
    } else if constexpr (std::is_same_v<Item, std::string>) {
      for (const std::string_view text : reader_.items(field, Tag::texts)) list.emplace_back(text);
    } else {
      for (const std::string_view record : reader_.items(field, Tag::records)) {
        reader_.enter("[" + std::to_string(list.size()) + "]");
        read_record(record, list.emplace_back());
        reader_.leave();
      }
    }
  }

  template <class Record>
  void read(FieldBytes field, std::optional<Record>& record) {
    record.reset();
    if (field.empty()) return;
    record = Record{};
    read_record(reader_.single(field, Tag::records), *record);
  }

  void read(FieldBytes field, Op& op) {
    const Fields named = reader_.fields_of(reader_.single(field, Tag::records));
    if (named.size() != 1) reader_.fail("should be one operation");
    read_operation<0>(named.begin()->first, named.begin()->second, op);
  }

  template <std::size_t Index>
  void read_operation(std::string_view name, FieldBytes field, Op& op) {
    if (name == Schema<std::variant_alternative_t<Index, Op>>::kName) {
      reader_.enter("." + std::string(name));
      read_record(reader_.single(field, Tag::records), op.emplace<Index>());
      reader_.leave();
    } else if constexpr (Index + 1 < std::variant_size_v<Op>) {
      read_operation<Index + 1>(name, field, op);
    } else {
      reader_.refuse_unknown("operation", name);
    }
  }

  template <class Enum>
  Enum enumerator_named(std::string_view name) const {
    if (name.empty()) return Enum{};
    for (int number = 0; name_of(static_cast<Enum>(number)) != nullptr; ++number)
      if (name == name_of(static_cast<Enum>(number))) return static_cast<Enum>(number);
    reader_.refuse_unknown("value", name);
  }

  template <class Member>
  void read(FieldBytes field, Member& value) {
    if constexpr (std::is_enum_v<Member>)
      value = enumerator_named<Member>(reader_.single(field, Tag::texts));
    else if constexpr (std::is_integral_v<Member>)
      value = static_cast<Member>(reader_.exactly(1, integers<Member>(field))[0]);
    else
      read_record(reader_.single(field, Tag::records), value);
  }

  FieldReader reader_;
};

}  // namespace

Codes unpack_signs(std::string_view bits, std::size_t count) {
  if (count > kMaxElements || bits.size() != (count + 7) / 8)
    throw InputError("its 1-bit weights do not match their count");
  std::vector<std::int8_t> codes(count);
  for (std::size_t i = 0; i < count; ++i)
    codes[i] = (static_cast<std::uint8_t>(bits[i / 8]) >> (i % 8) & 1U) != 0 ? 1 : -1;
  return std::make_shared<const std::vector<std::int8_t>>(std::move(codes));
}

void read_version_2(std::string_view file, Model& model) {
  RecordReader(file).read_record(file.substr(kHeaderBytes), model);
}

}  // namespace saccade::sac
