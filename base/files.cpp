#include "base/files.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <locale.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <list>
#include <memory>

#include "base/descriptor.h"
#include "base/input_file.h"
#include "base/utf8.h"
#include "saccade/error.h"

namespace saccade {
namespace {

using File = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

/// `bytes` begin with a byte-order mark, and may end in the middle of a character.
std::string from_utf16(std::string_view bytes, const std::string& path) {
  const std::size_t high = bytes[0] == '\xFE' ? 0 : 1;
  std::u16string units;
  for (std::size_t at = 2; at + 1 < bytes.size(); at += 2)
    units += static_cast<char16_t>(static_cast<unsigned char>(bytes[at + high]) << 8U |
                                   static_cast<unsigned char>(bytes[at + 1 - high]));
  if (!units.empty() && units.back() >= 0xD800 && units.back() < 0xDC00) units.pop_back();
  const std::optional<std::string> text = to_utf8(units);
  if (!text) throw InputError(path + ": it begins as UTF-16 does, but is not: save it as UTF-8");
  return *text;
}

std::string plain_text(std::string text, const std::string& path) {
  if (text.compare(0, 3, "\xEF\xBB\xBF") == 0)
    text.erase(0, 3);
  else if (text.compare(0, 2, "\xFF\xFE") == 0 || text.compare(0, 2, "\xFE\xFF") == 0)
    text = from_utf16(text, path);
  std::size_t size = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '\r' && text[at + 1] == '\n') continue;
    text[size++] = text[at] == '\r' ? '\n' : text[at];
  }
  text.resize(size);
  if (const std::size_t zero = text.find('\0'); zero != std::string::npos) {
    const auto line = std::count(text.data(), text.data() + zero, '\n') + 1;
    throw InputError(
        fmt::format("{}:{}: this is a binary file, or UTF-16 without a byte-order mark, where text is needed",
                    path, line));
  }
  if (!text.empty() && text.back() == '\x1A') text.pop_back();  // Windows' `copy` ends a file so.
  return text;
}

/// A file's next contents, complete and synced, under a name beside it.
class StagedFile {
 public:
  explicit StagedFile(std::string path) : path_(std::move(path)) {
    static std::atomic<unsigned> serial{0};
    const std::unique_ptr<char, void (*)(void*)> real(realpath(path_.c_str(), nullptr), std::free);
    target_ = real ? real.get() : path_;
    temporary_ = fmt::format("{}.{}-{}.part", target_, getpid(), serial++);
  }
  StagedFile(const StagedFile&) = delete;
  StagedFile& operator=(const StagedFile&) = delete;
  ~StagedFile() { std::remove(temporary_.c_str()); }

  void write(std::string_view bytes) const {
    struct stat old {};
    const bool replaces = stat(target_.c_str(), &old) == 0;
    if (replaces && !S_ISREG(old.st_mode)) fail("it is not a plain file");
    const File file(std::fopen(temporary_.c_str(), "wbe"), std::fclose);
    if (!file) fail(std::strerror(errno));
    if (replaces) fchmod(fileno(file.get()), old.st_mode & 0777);  // Some file systems have no permissions.
    if (std::fwrite(bytes.data(), 1, bytes.size(), file.get()) != bytes.size() ||
        std::fflush(file.get()) != 0 || fsync(fileno(file.get())) != 0)
      fail(std::strerror(errno));
  }

  void commit() const {
    if (std::rename(temporary_.c_str(), target_.c_str()) != 0) fail(std::strerror(errno));
    // Until its folder is synced, a power cut can undo the rename. Not every file system can sync one.
    const std::string folder = target_.substr(0, target_.rfind('/') + 1) + ".";
    fsync(Descriptor(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)).get());
  }

 private:
  [[noreturn]] void fail(const char* cause) const {
    throw Error(fmt::format("{}: cannot be written: {}", path_, cause));
  }

  std::string path_, target_, temporary_;
};

}  // namespace

std::string read_file(const std::string& path, std::int64_t limit) {
  return in_file(path, [&] { return InputFile(path, limit).read(); });
}

std::string read_text(const std::string& path, std::int64_t limit) {
  InputFile file = in_file(path, [&] { return InputFile(path, limit); });
  plain_text(std::string(in_file(path, [&] { return file.peek(0, 4096); })), path);  // Refuses most junk.
  return plain_text(in_file(path, [&] { return std::move(file).read(); }), path);
}

void write_file(const std::string& path, std::string_view bytes) {
  const StagedFile file(path);
  file.write(bytes);
  file.commit();
}

void write_files(const std::vector<std::pair<std::string, std::string>>& files) {
  std::list<StagedFile> staged;
  for (const auto& [path, bytes] : files) staged.emplace_back(path).write(bytes);
  for (const StagedFile& file : staged) file.commit();
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

std::string extension_of(const std::string& path) {
  const std::size_t dot = path.find_last_of("./");
  if (dot == std::string::npos || path[dot] != '.') return "";
  std::string extension = path.substr(dot);
  for (char& c : extension)
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  return extension;
}

std::optional<double> parse_number(std::string_view text) {
  static const locale_t c_locale = newlocale(LC_ALL_MASK, "C", nullptr);
  const std::string copy(trimmed(text));
  char* end = nullptr;
  const double value = strtod_l(copy.c_str(), &end, c_locale);
  if (copy.empty() || end != copy.c_str() + copy.size() || !std::isfinite(value)) return std::nullopt;
  return value;
}

std::optional<float> parse_fraction(std::string_view text) {
  const std::size_t slash = text.find('/');
  const auto above = parse_number(text.substr(0, slash));
  const auto below = slash == std::string_view::npos ? 1 : parse_number(text.substr(slash + 1));
  if (!above || !below || !(std::abs(*above / *below) < 1e9)) return std::nullopt;
  return static_cast<float>(*above / *below);
}

}  // namespace saccade
