// The service's parsers. Beyond surviving any bytes, they have promises to keep.
#pragma once

#include <stdexcept>
#include <string_view>

namespace saccade::fuzz {

/// What a client sends.
void http(std::string_view bytes);

/// What a client of `serve` sends: a Content-Type and a form, or Frigate's header and a tensor. A zero byte
/// parts them.
void form(std::string_view bytes);
void frigate(std::string_view bytes);

/// Requests as `request_of` takes them, parted by zero bytes; or, from a brace, changes.json.
void changes(std::string_view bytes);

/// One such request; or, from "SQLite", the history's file.
void history_queries(std::string_view bytes);

/// A camera's refusals, parted by zero bytes, with a WWW-Authenticate header on each line. It needs
/// GStreamer.
void digest(std::string_view bytes);

/// What the service finds when it starts. The first byte says what the rest is: `c`ounts, a `j`sonl file, an
/// `o`utbox, `p`arked objects, the `r`ows of a CSV file, the `s`equence, or else a line of text, to be taken
/// as a URI and as the name of a clip.
void state(std::string_view bytes);

inline void expect(bool kept, const char* promise) {
  if (!kept) throw std::logic_error(std::string("it is not so that ") + promise);
}

}  // namespace saccade::fuzz
