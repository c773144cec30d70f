// One request at a time, over a socket pair, in the calling thread.
#include <fmt/core.h>
#include <sys/socket.h>

#include <cstdio>
#include <optional>

#include "base/text.h"
#include "pipelines/http/responder.h"
#include "tests/fuzz/scratch.h"
#include "tests/fuzz/service.h"

namespace saccade::fuzz {
namespace {

constexpr const char* kToken = "open; sesame";
constexpr std::size_t kLargestPiece = 4096;  ///< What one `receive` takes.

bool holds(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

const std::string& clip_bytes() {
  static const std::string kBytes = [] {
    std::string bytes;
    for (int i = 0; i < 100; ++i) bytes += fmt::format("{:03}", i);
    return bytes;
  }();
  return kBytes;
}

http::HttpResponse route(const http::HttpRequest& request) {
  static const std::string kClip = save("clip", clip_bytes());
  if (!request.authorised) return {401};
  if (request.path == "/clip") return {200, "video/mp4", "", kClip};
  if (request.path == "/folder") return {200, "video/mp4", "", scratch()};
  if (request.path == "/fail") throw Error("as asked");
  http::HttpResponse echo{200, "text/plain", request.path};
  for (const auto& [name, value] : request.query) echo.body += name + value;
  return echo;
}

/// All that the client receives.
std::string converse(const http::Responder& responder, std::string_view request, std::size_t piece) {
  static const Bell kNeverRung;
  int ends[2];
  expect(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0, "there is a socket pair");
  const Descriptor client(ends[0]);
  http::Connection connection{Descriptor(ends[1])};
  auto head = http::Connection::Head::partial;
  for (std::size_t at = 0; at < request.size() && head == http::Connection::Head::partial; at += piece) {
    const std::string_view part = request.substr(at, piece);
    send(client.get(), part.data(), part.size(), MSG_NOSIGNAL);
    head = connection.receive();
  }
  if (head == http::Connection::Head::whole) responder.answer(connection, kNeverRung);

  std::string answer;
  char block[4096];
  for (ssize_t count = 0; (count = recv(client.get(), block, sizeof block, 0)) > 0;)
    answer.append(block, static_cast<std::size_t>(count));
  expect(answer.empty() == (head == http::Connection::Head::partial),
         "every head, and only that, is answered");
  return answer;
}

std::optional<std::string> value_of(const std::string& head, const std::string& name) {
  const std::size_t at = head.find("\r\n" + name + ": ");
  if (at == std::string::npos) return std::nullopt;
  const std::size_t start = at + name.size() + 4;
  return head.substr(start, head.find('\r', start) - start);
}

/// The part of the clip that a head says will follow it.
std::string promised_part(const std::string& head, int status) {
  if (status == 200) return clip_bytes();
  std::size_t first = 0, last = 0, size = 0;
  const std::string range = value_of(head, "Content-Range").value_or("");
  expect(std::sscanf(range.c_str(), "bytes %zu-%zu/%zu", &first, &last, &size) == 3 && first <= last &&
             last < size && size == clip_bytes().size(),
         "a range lies within the file");
  return clip_bytes().substr(first, last + 1 - first);
}

void check_answer(const std::string& answer, bool may_lack_body) {
  const std::size_t end = answer.find("\r\n\r\n");
  int status = 0;
  expect(std::sscanf(answer.c_str(), "HTTP/1.1 %3d ", &status) == 1 && status >= 200 && status < 600 &&
             end != std::string::npos,
         "an answer has a status and a head");
  const std::string head = answer.substr(0, end + 2), body = answer.substr(end + 4);
  const bool left_out = may_lack_body && body.empty();
  expect(left_out || value_of(head, "Content-Length") == std::to_string(body.size()),
         "a body has the length that its head gives");
  if (status != 206 && value_of(head, "Content-Type") != "video/mp4") return;
  const std::string part = promised_part(head, status);
  expect(left_out || body == part, "a body is the part of the file that its head names");
}

}  // namespace

void http(std::string_view bytes) {
  const bool has_token = holds(bytes, kToken) || holds(percent_decode(std::string(bytes)), kToken);
  for (const bool guarded : {false, true}) {
    bool let_in = false;
    const http::Responder responder(guarded ? kToken : "", [&](const http::HttpRequest& request) {
      let_in = let_in || request.authorised;
      return route(request);
    });
    const std::string answer = converse(responder, bytes, kLargestPiece);
    const std::size_t piece = std::min(1 + bytes.size() % 7 + bytes.size() / 64, kLargestPiece);
    expect(converse(responder, bytes, piece) == answer, "a head in pieces gets the same answer");
    expect(!guarded || !let_in || has_token, "only the token authorises");
    if (!answer.empty()) check_answer(answer, holds(bytes, "HEAD"));
  }
}

}  // namespace saccade::fuzz
