// cpp-httplib parses the request's line and writes the response. It sees no header: some versions
// percent-decode them all, take megabytes of stack for a long Range, or do not check a range against the
// file.
#include "pipelines/http/responder.h"

#include <fcntl.h>
#include <httplib.h>
#include <sys/stat.h>

#include <charconv>
#include <limits>

#include "base/log.h"
#include "base/text.h"
#include "pipelines/http/address.h"

namespace saccade::http {
namespace {

constexpr std::size_t kBlockBytes = 64 << 10;

/// Reads the request's line from memory, and writes to the socket.
class Wire final : public httplib::Stream {
 public:
  Wire(const Connection& connection, const Bell& stop)
      : connection_(connection), stop_(stop), request_(connection.first_line() + "\r\n") {}

  bool is_readable() const override { return true; }
  bool is_writable() const override { return true; }

  ssize_t read(char* bytes, std::size_t size) override {
    const std::size_t count = request_.copy(bytes, size, position_);
    position_ += count;
    return static_cast<ssize_t>(count);
  }

  ssize_t write(const char* bytes, std::size_t size) override {
    return connection_.write({bytes, size}, stop_) ? static_cast<ssize_t>(size) : -1;
  }

  void get_remote_ip_and_port(std::string&, int&) const override {}
  // NOLINTNEXTLINE(modernize-use-override): it is in the interface from version 0.11.4 on
  void get_local_ip_and_port(std::string&, int&) const {}
  /// The library needs none, and would refuse one whose number is too high for `select`.
  socket_t socket() const override { return INVALID_SOCKET; }

 private:
  const Connection& connection_;
  const Bell& stop_;
  const std::string request_;
  std::size_t position_ = 0;
};

/// Takes as long wherever the difference is.
bool is_same_secret(const std::string& given, const std::string& secret) {
  unsigned difference = given.size() != secret.size() ? 1 : 0;
  for (std::size_t i = 0; i < given.size(); ++i)
    difference |= static_cast<unsigned char>(given[i] ^ secret[i % secret.size()]);
  return difference == 0;
}

bool has_token(const Connection& connection, const std::string& token) {
  const std::string header = connection.header("authorization");
  if (lower_case(header.substr(0, 7)) == "bearer " && is_same_secret(header.substr(7), token)) return true;
  const std::string cookies = "; " + connection.header("cookie"), name = "; saccade_token=";
  const std::size_t at = cookies.find(name);
  if (at == std::string::npos) return false;
  const std::size_t start = at + name.size();
  return is_same_secret(percent_decode(cookies.substr(start, cookies.find(';', start) - start)), token);
}

bool names_this_machine(const Connection& connection) {
  const std::optional<Endpoint> host = parse_endpoint(lower_case(connection.header("host")));
  return host && (host->host.empty() || is_numeric_or_localhost(host->host));
}

struct Span {
  off_t start, end;
};

std::optional<off_t> parse_offset(std::string_view digits) {
  off_t offset = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), offset);
  const bool whole = error == std::errc() && end == digits.data() + digits.size() && digits[0] != '-';
  return whole ? std::optional(offset) : std::nullopt;
}

/// What bytes=FIRST-LAST, bytes=FIRST- or bytes=-COUNT asks of a file of `size`. Anything else, such as
/// several ranges, gets the whole file, as HTTP allows.
std::optional<Span> parse_range(std::string_view header, off_t size) {
  constexpr std::string_view kUnit = "bytes=";
  const std::size_t dash = header.find('-');
  if (header.rfind(kUnit, 0) != 0 || dash == std::string_view::npos) return std::nullopt;
  const std::string_view before = header.substr(kUnit.size(), dash - kUnit.size()),
                         after = header.substr(dash + 1);
  const std::optional<off_t> first = parse_offset(before), last = parse_offset(after);
  if (before.empty() && last) return Span{size - std::min(*last, size), size};
  if (first && after.empty()) return Span{*first, size};
  if (first && last && *first <= *last) return Span{*first, *last < size ? *last + 1 : size};
  return std::nullopt;
}

void send_file(const HttpResponse& answer, const std::string& range, httplib::Response& response) {
  const auto file =
      std::make_shared<Descriptor>(open(answer.file.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status {};
  if (!*file || fstat(file->get(), &status) != 0 || !S_ISREG(status.st_mode)) {
    response.status = 404;
    return;
  }
  const off_t size = status.st_size;
  const std::optional<Span> span = parse_range(range, size);
  const off_t start = span ? span->start : 0, end = span ? span->end : size;
  response.set_header("Accept-Ranges", "bytes");
  if (span) {
    response.status = start < end ? 206 : 416;
    response.set_header("Content-Range", start < end ? fmt::format("bytes {}-{}/{}", start, end - 1, size)
                                                     : fmt::format("bytes */{}", size));
  }
  if (start >= end) return;
  response.set_content_provider(
      static_cast<std::size_t>(end - start), answer.content_type.c_str(),
      [file, start](std::size_t offset, std::size_t length, httplib::DataSink& sink) {
        std::string block(std::min(length, kBlockBytes), '\0');
        const ssize_t count =
            pread(file->get(), block.data(), block.size(), start + static_cast<off_t>(offset));
        return count > 0 && sink.write(block.data(), static_cast<std::size_t>(count));
      });
}

/// The library's server, for one request.
class Exchange final : httplib::Server {
 public:
  Exchange(const Connection& connection, const std::string& token, const HttpHandler& handler)
      : connection_(connection), token_(token), handler_(handler) {
    // The library writes content only while it believes that it is listening.
    svr_sock_ = std::numeric_limits<socket_t>::max();
    set_pre_routing_handler([this](const httplib::Request& request, httplib::Response& response) {
      respond(request, response);
      return HandlerResponse::Handled;
    });
  }

  void run(const Bell& stop) {
    Wire wire(connection_, stop);
    process(*this, wire, 0);
  }

 private:
  /// `process_request` takes the addresses too from version 0.18 on.
  template <class Self>
  static auto process(Self& self, Wire& wire, int, bool closed = false)
      -> decltype(self.process_request(wire, true, closed, nullptr)) {
    return self.process_request(wire, true, closed, nullptr);
  }
  template <class Self>
  static bool process(Self& self, Wire& wire, long, bool closed = false) {
    return self.process_request(wire, "", 0, "", 0, true, closed, nullptr);
  }

  HttpResponse answer_to(const httplib::Request& request) const {
    const char* plain = "text/plain; charset=utf-8";
    if (request.method != "GET" && request.method != "HEAD")
      return {405, plain, "Only GET and HEAD are served.\n", "", {{"Allow", "GET, HEAD"}}};
    if (token_.empty() && !names_this_machine(connection_))
      return {403, plain, "Without a token, ask for localhost or an IP address.\n"};
    try {
      return handler_({request.path,
                       {request.params.begin(), request.params.end()},
                       token_.empty() || has_token(connection_, token_)});
    } catch (const std::exception& error) {
      log::warn("http: {}", error.what());
      return {500, plain, "The log has the cause.\n"};
    }
  }

  void respond(const httplib::Request& request, httplib::Response& response) const {
    HttpResponse answer = answer_to(request);
    answer.headers.emplace("Cache-Control", "no-store");
    answer.headers.emplace("X-Content-Type-Options", "nosniff");
    for (const auto& [name, value] : answer.headers) response.set_header(name.c_str(), value);
    response.status = answer.status;
    if (answer.file.empty())
      response.set_content(answer.body, answer.content_type.c_str());
    else
      send_file(answer, connection_.header("range"), response);
  }

  const Connection& connection_;
  const std::string& token_;
  const HttpHandler& handler_;
};

}  // namespace

void Responder::answer(const Connection& connection, const Bell& stop) const {
  Exchange(connection, token_, handler_).run(stop);
}

}  // namespace saccade::http
