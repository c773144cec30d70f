#include "pipelines/http/sockets.h"

#include <curl/curl.h>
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
constexpr long kAnswerSeconds = 10;

/// A Unix socket's address holds only 107 bytes, so a long path goes by its folder's descriptor.
struct ShortPath {
  explicit ShortPath(const std::string& path) : text(path) {
    if (path.size() < sizeof(sockaddr_un::sun_path)) return;
    const std::size_t slash = path.rfind('/');
    folder = Descriptor(open(path.substr(0, slash).c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
    error = folder ? 0 : errno;
    text = fmt::format("/proc/self/fd/{}{}", folder.get(), path.substr(slash));
  }

  std::string text;
  Descriptor folder;
  int error = 0;
};

}  // namespace

Descriptor listen_on_tcp(const std::string& host, int port) {
  const auto failure = [&](const char* cause) {
    return Error(fmt::format("http.listen: cannot listen on {} port {}: {}", host, port, cause));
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
  const ShortPath name(path);
  sockaddr_un address{AF_UNIX, {}};
  name.text.copy(address.sun_path, sizeof address.sun_path - 1);
  Descriptor listener(socket(AF_UNIX, kListening, 0));
  if (!listener || bind(listener.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      chmod(path.c_str(), 0660) != 0 || listen(listener.get(), SOMAXCONN) != 0)
    throw Error(fmt::format("{}: cannot listen: {}", path, std::strerror(errno)));
  return listener;
}

std::optional<std::string> get_over_unix(const std::string& path, const std::string& route) {
  const ShortPath name(path);
  const std::unique_ptr<CURL, void (*)(CURL*)> curl(curl_easy_init(), curl_easy_cleanup);
  const auto append = +[](char* bytes, std::size_t, std::size_t count, void* body) {
    static_cast<std::string*>(body)->append(bytes, count);
    return count;
  };
  std::string body;
  curl_easy_setopt(curl.get(), CURLOPT_UNIX_SOCKET_PATH, name.text.c_str());
  curl_easy_setopt(curl.get(), CURLOPT_URL, ("http://localhost" + route).c_str());
  curl_easy_setopt(curl.get(), CURLOPT_PROXY, "");
  curl_easy_setopt(curl.get(), CURLOPT_TIMEOUT, kAnswerSeconds);
  curl_easy_setopt(curl.get(), CURLOPT_FAILONERROR, 1L);
  curl_easy_setopt(curl.get(), CURLOPT_WRITEFUNCTION, append);
  curl_easy_setopt(curl.get(), CURLOPT_WRITEDATA, &body);
  const CURLcode code = curl_easy_perform(curl.get());
  if (code == CURLE_OK) return body;
  if (code != CURLE_COULDNT_CONNECT) throw Error(path + ": the service did not answer");

  long error = name.error;
  if (error == 0) curl_easy_getinfo(curl.get(), CURLINFO_OS_ERRNO, &error);
  if (error == ENOENT || error == ECONNREFUSED) return std::nullopt;
  const char* advice = error == EACCES ? "; use sudo, or join the service's group" : "";
  throw Error(fmt::format("{}: {}{}", path, std::strerror(static_cast<int>(error)), advice));
}

}  // namespace saccade::http
