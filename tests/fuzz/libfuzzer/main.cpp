// libFuzzer's entry points. SACCADE_FUZZ names the parser.
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <random>
#include <vector>

#include "base/log.h"
#include "runtime/formats/common/wire_fields.h"
#include "saccade/error.h"
#include "tests/fuzz/targets.h"

extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t room);

namespace saccade::fuzz {
namespace {

using Random = std::minstd_rand;

std::string chosen_name;
Parser chosen = nullptr;

/// Small numbers, and those at the edges of the types and of our limits.
std::int64_t awkward_number(Random& random) {
  if (random() % 3 != 0) return static_cast<std::int64_t>(random() % 12) - 3;
  const auto power = static_cast<std::int64_t>(std::uint64_t{1} << random() % 63);
  return (power - static_cast<int>(random() % 2)) * (random() % 4 == 0 ? -1 : 1);
}

std::string mutate_bytes(std::string bytes) {
  const std::size_t size = bytes.size();
  bytes.resize(size + 64);
  bytes.resize(LLVMFuzzerMutate(reinterpret_cast<std::uint8_t*>(bytes.data()), size, bytes.size()));
  return bytes;
}

/// Changes a number, or moves a line, so that the text still parses.
std::string mutate_text(std::string text, Random& random) {
  const std::size_t length = std::min(text.find('\0'), text.size());
  if (length == 0) return text;
  const std::size_t at = random() % length;
  if (const std::size_t digit = text.find_first_of("0123456789", at); digit < length && random() % 4 != 0)
    return text.replace(digit, text.find_first_not_of("0123456789.", digit) - digit,
                        std::to_string(awkward_number(random)));
  const std::size_t start = text.rfind('\n', at) + 1;
  const std::string line = text.substr(start, text.find('\n', start) + 1 - start);
  if (random() % 2 == 0) return text.erase(start, line.size());
  return text.insert(text.rfind('\n', random() % length) + 1, line);
}

/// Changes a number where it lies.
std::string mutate_binary(std::string bytes, Random& random) {
  const std::int64_t number = awkward_number(random);
  const std::size_t width = std::size_t{1} << random() % 4;
  if (bytes.size() > width) std::memcpy(&bytes[random() % (bytes.size() - width + 1)], &number, width);
  return bytes;
}

void put_varint(std::string& bytes, std::uint64_t number) {
  for (; number > 127; number >>= 7) bytes += static_cast<char>(number | 128);
  bytes += static_cast<char>(number);
}

/// Changes, drops or repeats one field at any depth, and keeps the lengths round it right.
std::string mutate_message(std::string_view message, Random& random) {
  std::vector<formats::WireField> fields;
  try {
    formats::WireFile(message, "").for_each_field(message, [&](const formats::WireField& field) {
      fields.push_back(field);
    });
  } catch (const InputError&) {
    fields.clear();
  }
  if (fields.empty())
    return message.size() % 4 == 0 ? mutate_binary(std::string(message), random)
                                   : mutate_bytes(std::string(message));

  // The larger of two, so that the graph gets more than the version does.
  const std::size_t first = random() % fields.size(), second = random() % fields.size();
  const std::size_t index = fields[first].bytes.size() >= fields[second].bytes.size() ? first : second;
  std::string changed;
  if (const unsigned choice = random() % 24; choice == 0) {
    fields.erase(fields.begin() + index);
  } else if (choice == 1) {
    fields.push_back(fields[index]);
  } else if (choice == 2) {
    std::swap(fields[first], fields[second]);
  } else if (formats::WireField& field = fields[index]; field.type == formats::WireField::varint) {
    field.number = static_cast<std::uint64_t>(awkward_number(random));
  } else {
    changed = field.type == formats::WireField::delimited ? mutate_message(field.bytes, random)
                                                          : mutate_binary(std::string(field.bytes), random);
    field.bytes = changed;
  }
  std::string bytes;
  for (const formats::WireField& field : fields) {
    put_varint(bytes, std::uint64_t{field.id} << 3 | field.type);
    if (field.type == formats::WireField::varint) put_varint(bytes, field.number);
    if (field.type == formats::WireField::delimited) put_varint(bytes, field.bytes.size());
    bytes += field.bytes;
  }
  return bytes;
}

std::string mutate(const std::string& input, Random& random) {
  if (chosen_name == "onnx") return mutate_message(input, random);
  for (const char* binary : {"sac", "image", "container"})
    if (chosen_name == binary) return mutate_binary(input, random);
  if (chosen_name == "state" && input[0] == 'o') return mutate_binary(input, random);
  if (chosen_name == "history" && input[0] == 'S') return mutate_binary(input, random);
  const std::size_t zero = input.find('\0');
  if (chosen_name == "caffe" && zero != std::string::npos && random() % 2 == 0)
    return input.substr(0, zero + 1) + mutate_message(input.substr(zero + 1), random);
  return mutate_text(input, random);
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* /*count*/, char*** /*arguments*/) {
  const char* name = std::getenv("SACCADE_FUZZ");
  chosen_name = name != nullptr ? name : "";
  if (parsers().count(chosen_name) == 0) {
    for (const auto& parser : parsers()) std::puts(parser.first.c_str());
    std::exit(name != nullptr ? 2 : 0);
  }
  chosen = parsers().at(chosen_name);
  // A limit on processor time ends the run in good order, as this signal does in libFuzzer.
  std::signal(SIGXCPU, [](int) { std::raise(SIGUSR1); });
  log::set_sink([](log::Level, const std::string&) {});
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  chosen({reinterpret_cast<const char*>(data), size});
  return 0;
}

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t room,
                                               unsigned seed) {
  Random random(seed);
  if (random() % 3 == 0) return LLVMFuzzerMutate(data, size, room);
  return mutate({reinterpret_cast<const char*>(data), size}, random)
      .copy(reinterpret_cast<char*>(data), room);
}

}  // namespace saccade::fuzz
