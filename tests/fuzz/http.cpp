// What a client sends, through the real server on a Unix socket.
#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <optional>

#include "base/text.h"
#include "base/url.h"
#include "pipelines/http/server.h"
#include "pipelines/http/sockets.h"
#include "tests/fuzz/scratch.h"
#include "tests/fuzz/service.h"

namespace saccade::fuzz {
namespace {

constexpr const char* kToken = "open; sesame";
constexpr std::size_t kLargestBody = 16;

bool holds(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

const std::string& clip_bytes() {
  static const std::string kBytes = [] {
    std::string bytes;
    for (int i = 0; i < 100; ++i) bytes += fmt::format("{:03}", i);
    return bytes;
  }();
  return kBytes;
}

class TestServer {
 public:
  TestServer(const std::string& name, const std::string& token)
      : path_(scratch() + "/" + name), server_(http::listen_on_unix(path_), http::Router(token, routes())) {
    std::signal(SIGPIPE, SIG_IGN);
  }

  /// All that the client receives.
  std::string converse(std::string_view request) {
    handled = overfed = false;
    const Descriptor client(socket(AF_UNIX, SOCK_STREAM, 0));
    sockaddr_un address{AF_UNIX, {}};
    path_.copy(address.sun_path, sizeof address.sun_path - 1);
    expect(connect(client.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0,
           "the server goes on listening");
    send(client.get(), request.data(), request.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    shutdown(client.get(), SHUT_WR);
    std::string answer;
    char block[4096];
    for (;;) {
      const ssize_t count = recv(client.get(), block, sizeof block, 0);
      if (count > 0)
        answer.append(block, static_cast<std::size_t>(count));
      else if (count == 0 || errno != EINTR)
        return answer;
    }
  }

  std::atomic<bool> handled{false}, overfed{false};

 private:
  http::Routes routes() {
    const auto handler = [this, clip = save("clip", clip_bytes())](const http::Request& request) {
      handled = true;
      if (request.body.size() > (request.method == "POST" ? kLargestBody : 0)) overfed = true;
      if (request.path == "/clip") return http::Response{200, "video/mp4", "", clip};
      if (request.path == "/folder") return http::Response{200, "video/mp4", "", scratch()};
      if (request.path == "/fail") throw Error("as asked");
      return http::Response{200, "text/plain", request.path + request.body};
    };
    return {{"GET", "/*", http::Access::viewer, handler},
            {"POST", "/", http::Access::viewer, handler, kLargestBody}};
  }

  const std::string path_;
  const http::Server server_;
};

std::optional<std::string> header_of(const std::string& head, const std::string& name) {
  const std::size_t at = head.find("\r\n" + name + ": ");
  if (at == std::string::npos) return std::nullopt;
  const std::size_t start = at + name.size() + 4;
  return head.substr(start, head.find('\r', start) - start);
}

/// The part of the clip that a head says will follow it.
std::string promised_part(const std::string& head, int status) {
  if (status == 200) return clip_bytes();
  std::size_t first = 0, last = 0, size = 0;
  const std::string range = header_of(head, "Content-Range").value_or("");
  expect(std::sscanf(range.c_str(), "bytes %zu-%zu/%zu", &first, &last, &size) == 3 && first <= last &&
             last < size && size == clip_bytes().size(),
         "a range lies within the file");
  return clip_bytes().substr(first, last + 1 - first);
}

/// Of several answers on one connection, the first.
void check_answer(const std::string& answer, bool may_lack_body) {
  const std::size_t end = answer.find("\r\n\r\n");
  int status = 0;
  expect(std::sscanf(answer.c_str(), "HTTP/1.%*1[01] %3d ", &status) == 1 && end != std::string::npos,
         "an answer has a status and a head");
  const std::string head = answer.substr(0, end + 2);
  if (status != 206 && header_of(head, "Content-Type") != "video/mp4") return;
  const std::string part = promised_part(head, status);
  expect(header_of(head, "Content-Length") == std::to_string(part.size()), "a head gives its body's length");
  expect(may_lack_body || answer.compare(end + 4, part.size(), part) == 0,
         "a body is the part of the file that its head names");
}

}  // namespace

void http(std::string_view bytes) {
  static TestServer open("open", ""), guarded("guarded", kToken);
  for (TestServer* server : {&open, &guarded}) {
    const std::string answer = server->converse(bytes);
    expect(!server->overfed, "no handler gets a body beyond its route's limit");
    if (!answer.empty()) check_answer(answer, holds(lower_case(std::string(bytes)), "head"));
  }
  const bool has_token = holds(bytes, kToken) || holds(percent_decode(std::string(bytes)), kToken);
  expect(has_token || !guarded.handled, "only the token authorises");
}

}  // namespace saccade::fuzz
