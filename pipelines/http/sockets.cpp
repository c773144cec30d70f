#include "pipelines/http/sockets.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <netdb.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <cerrno>
#include <cstring>
#include <memory>

namespace saccade::http {
namespace {

constexpr int kListening = SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK;
constexpr timeval kAnswerTime{10, 0};

/// Calls `bind` or `connect`. An address holds only 107 bytes, so a long path goes by its folder's
/// descriptor.
bool attach(int (*call)(int, const sockaddr*, socklen_t), const Descriptor& socket, std::string path) {
  sockaddr_un address{AF_UNIX, {}};
  Descriptor folder;
  if (path.size() >= sizeof address.sun_path) {
    const std::size_t slash = path.rfind('/');
    folder = Descriptor(open(path.substr(0, slash).c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
    if (!folder) return false;
    path = fmt::format("/proc/self/fd/{}{}", folder.get(), path.substr(slash));
  }
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  return socket && call(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
}

}  // namespace

Descriptor listen_on_tcp(const std::string& host, int port) {
  const auto failure = [&](const char* cause) {
    return Error(fmt::format("cannot listen on {} port {}: {}", host, port, cause));
  };
  const addrinfo hints{AI_NUMERICHOST | AI_NUMERICSERV, AF_UNSPEC, SOCK_STREAM};
  addrinfo* found = nullptr;
  const char* numeric = host == "localhost" ? "127.0.0.1" : host.c_str();
  if (const int code = getaddrinfo(numeric, std::to_string(port).c_str(), &hints, &found))
    throw failure(gai_strerror(code));
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> address(found, freeaddrinfo);

  Descriptor listener(socket(address->ai_family, kListening, 0));
  const int yes = 1;
  if (!listener || setsockopt(listener.get(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes) != 0 ||
      bind(listener.get(), address->ai_addr, address->ai_addrlen) != 0 ||
      listen(listener.get(), SOMAXCONN) != 0)
    throw failure(std::strerror(errno));
  return listener;
}

Descriptor listen_on_unix(const std::string& path) {
  unlink(path.c_str());
  Descriptor listener(socket(AF_UNIX, kListening, 0));
  if (!attach(bind, listener, path) || chmod(path.c_str(), 0660) != 0 ||
      listen(listener.get(), SOMAXCONN) != 0)
    throw Error(fmt::format("{}: cannot listen: {}", path, std::strerror(errno)));
  return listener;
}

std::optional<std::string> get_over_unix(const std::string& path, const std::string& route) {
  const Descriptor peer(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO})
    setsockopt(peer.get(), SOL_SOCKET, option, &kAnswerTime, sizeof kAnswerTime);
  if (!attach(connect, peer, path)) {
    if (errno == ENOENT || errno == ECONNREFUSED) return std::nullopt;
    const char* advice = errno == EACCES ? "; use sudo, or join the service's group" : "";
    throw Error(fmt::format("{}: {}{}", path, std::strerror(errno), advice));
  }
  const std::string request = fmt::format("GET {} HTTP/1.0\r\n\r\n", route);
  std::string answer;
  ssize_t count = send(peer.get(), request.data(), request.size(), MSG_NOSIGNAL);
  for (char block[4096]; count > 0 && (count = recv(peer.get(), block, sizeof block, 0)) > 0;)
    answer.append(block, static_cast<std::size_t>(count));
  const std::size_t head_end = answer.find("\r\n\r\n");
  if (count < 0 || head_end == std::string::npos || answer.rfind("HTTP/1.1 200 ", 0) != 0)
    throw Error(path + ": the service did not answer");
  return answer.substr(head_end + 4);
}

}  // namespace saccade::http
