// How each kind of field lies in a .sac file.
#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <string_view>
#include <type_traits>
#include <utility>

#include "runtime/formats/sac/fields.h"

namespace saccade::sac {

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "numbers are copied as they lie in memory");

template <class T>
constexpr bool kIsNumber = std::is_arithmetic_v<T> && !std::is_same_v<T, bool>;

class Writer {
 public:
  explicit Writer(std::string& bytes) : bytes_(bytes) {}

  template <class... Fields>
  void operator()(const Fields&... list) {
    (put(list), ...);
  }

  template <class Enum>
  void choice(Enum value, Enum /*last*/) {
    put(static_cast<std::uint8_t>(value));
  }

  template <class T>
  bool present(const T& holder) {
    put(static_cast<bool>(holder));
    return static_cast<bool>(holder);
  }

  void signs(const Codes& codes) {
    std::vector<std::uint8_t> bits((codes->size() + 7) / 8);
    for (std::size_t i = 0; i < codes->size(); ++i) bits[i / 8] |= ((*codes)[i] > 0 ? 1U : 0U) << (i % 8);
    (*this)(static_cast<std::uint32_t>(codes->size()), bits);
  }

 private:
  template <class T>
  void put(const T& value) {
    if constexpr (std::is_arithmetic_v<T>)
      bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);
    else
      fields(*this, const_cast<T&>(value));  // `fields` serves the Reader too; a Writer changes nothing
  }

  void put(const std::string& text) {
    put(static_cast<std::uint32_t>(text.size()));
    bytes_ += text;
  }

  template <class T>
  void put(const std::vector<T>& list) {
    put(static_cast<std::uint32_t>(list.size()));
    if constexpr (kIsNumber<T>)
      bytes_.append(reinterpret_cast<const char*>(list.data()), list.size() * sizeof(T));
    else
      for (const T& item : list) put(item);
  }

  template <std::size_t Size>
  void put(const std::array<float, Size>& numbers) {
    for (const float number : numbers) put(number);
  }

  template <class T>
  void put(const std::optional<T>& value) {
    if (present(value)) put(*value);
  }

  template <class T>
  void put(const std::shared_ptr<const T>& value) {
    if (present(value)) put(*value);
  }

  void put(const Op& op) {
    put(static_cast<std::uint8_t>(op.index()));
    std::visit([this](const auto& attributes) { put(attributes); }, op);
  }

  std::string& bytes_;
};

/// Throws InputError with the byte's position. It allocates only for what the file really holds.
class Reader {
 public:
  Reader(std::string_view bytes, std::size_t position) : bytes_(bytes), position_(position) {}

  template <class... Fields>
  void operator()(Fields&... list) {
    (get(list), ...);
  }

  template <class Enum>
  void choice(Enum& value, Enum last) {
    value = static_cast<Enum>(small_number(static_cast<std::size_t>(last)));
  }

  template <class T>
  bool present(std::optional<T>& holder) {
    if (small_number(1) == 1) holder.emplace();
    return holder.has_value();
  }

  void signs(Codes& codes) {
    std::uint32_t count = 0;
    std::vector<std::uint8_t> bits;
    (*this)(count, bits);
    if (count > kMaxElements || bits.size() != (count + 7) / 8)
      fail("1-bit weights do not match their count");
    std::vector<std::int8_t> all(count);
    for (std::size_t i = 0; i < count; ++i) all[i] = (bits[i / 8] >> (i % 8) & 1U) != 0 ? 1 : -1;
    codes = std::make_shared<const std::vector<std::int8_t>>(std::move(all));
  }

  void expect_end() const {
    if (position_ != bytes_.size()) fail("there is more after the model's end");
  }

 private:
  /// Of lists of anything but numbers, all together.
  static constexpr std::size_t kMaxItems = 500000;

  [[noreturn]] void fail(const char* cause) const {
    throw InputError(fmt::format("at byte {}, {}", position_, cause));
  }

  const char* take(std::size_t count) {
    if (count > bytes_.size() - position_) fail("a field runs past the end");
    return bytes_.data() + std::exchange(position_, position_ + count);
  }

  std::size_t small_number(std::size_t last) {
    const auto number = static_cast<std::uint8_t>(*take(1));
    if (number > last) fail("a field has a value that this version does not define");
    return number;
  }

  std::size_t length() {
    std::uint32_t count = 0;
    get(count);
    return count;
  }

  template <class T>
  void get(T& value) {
    if constexpr (kIsNumber<T>)
      std::memcpy(&value, take(sizeof value), sizeof value);
    else
      fields(*this, value);
    if constexpr (std::is_same_v<T, float>)
      if (std::isnan(value)) fail("a number is NaN");
  }

  void get(bool& value) { value = small_number(1) == 1; }

  void get(std::string& text) {
    const std::size_t count = length();
    text.assign(take(count), count);
  }

  template <class T>
  void get(std::vector<T>& list) {
    const std::size_t count = length();
    if constexpr (kIsNumber<T>) {
      const char* numbers = take(count * sizeof(T));
      list.resize(count);
      std::copy_n(numbers, count * sizeof(T), reinterpret_cast<char*>(list.data()));
      if constexpr (std::is_same_v<T, float>)
        if (std::any_of(list.begin(), list.end(), [](float x) { return std::isnan(x); }))
          fail("a number is NaN");
    } else {
      if ((items_ += count) > kMaxItems) fail("there are too many layers, tensors and labels");
      for (std::size_t i = 0; i < count; ++i) get(list.emplace_back());
    }
  }

  template <std::size_t Size>
  void get(std::array<float, Size>& numbers) {
    for (float& number : numbers) get(number);
  }

  template <class T>
  void get(std::optional<T>& value) {
    if (present(value)) get(*value);
  }

  template <class T>
  void get(std::shared_ptr<const T>& value) {
    std::optional<T> held;
    get(held);
    if (held) value = std::make_shared<const T>(std::move(*held));
  }

  void get(Op& op) { get_alternative<0>(op, small_number(std::variant_size_v<Op> - 1)); }

  template <std::size_t Index>
  void get_alternative(Op& op, std::size_t index) {
    if (index == Index)
      get(op.emplace<Index>());
    else if constexpr (Index + 1 < std::variant_size_v<Op>)
      get_alternative<Index + 1>(op, index);
  }

  std::string_view bytes_;
  std::size_t position_;
  std::size_t items_ = 0;
};

}  // namespace saccade::sac
