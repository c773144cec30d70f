// Reading users' files, and writing ours so that a failure damages nothing.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace saccade {

constexpr std::int64_t kMaxFileBytes = std::int64_t{2} << 30;
constexpr std::int64_t kMaxTextBytes = std::int64_t{16} << 20;

/// Throws InputError, naming the file, when it is missing, unreadable, a folder, a device or larger than
/// `limit`.
std::string read_file(const std::string& path, std::int64_t limit = kMaxFileBytes);

/// `read_file` for text: drops a byte-order mark, decodes UTF-16, and turns CRLF and CR into LF. It refuses a
/// binary file.
std::string read_text(const std::string& path, std::int64_t limit = kMaxTextBytes);

/// Writes beside `path`, syncs, then renames: a reader sees the old file or the whole new one. An old file's
/// permissions stay, and so does a link to it.
void write_file(const std::string& path, std::string_view bytes);

/// `write_file` for several paths and their bytes. None is replaced until all are written.
void write_files(const std::vector<std::pair<std::string, std::string>>& files);

/// Without the blanks and line ends round it.
std::string_view trimmed(std::string_view text);

/// In lower case, with its dot; empty when there is none.
std::string extension_of(const std::string& path);

/// The whole of `text`, less surrounding blanks, as a finite number, whatever the locale.
std::optional<double> parse_number(std::string_view text);

/// A number of a sensible size, which may be a fraction such as 1/255.
std::optional<float> parse_fraction(std::string_view text);

}  // namespace saccade
