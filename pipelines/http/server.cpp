#include "pipelines/http/server.h"

#include <fcntl.h>
#include <microhttpd.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <list>
#include <mutex>
#include <set>

#include "base/log.h"
#include "base/text.h"
#include "base/url.h"
#include "pipelines/http/range.h"

namespace saccade::http {
namespace {

// Downloads and idle clients together cannot take every connection, so a new request always finds one.
constexpr unsigned kMaxConnections = 256;
constexpr int kMaxDownloads = 64;
constexpr std::size_t kMaxIdle = 128;
constexpr unsigned kSilenceSeconds = 30;
constexpr std::size_t kHeadBytes = 16 << 10;
constexpr std::size_t kStreamBlockBytes = 32 << 10;
constexpr std::size_t kStackBytes = 1 << 20;

/// An int before version 0.9.71, and an enum since.
using Result = decltype(MHD_queue_response(nullptr, 0, nullptr));

/// The connections that are not being answered, longest idle first. The library times out only silence, so
/// without this a few clients that send a byte now and then could keep all others out.
class IdleConnections {
 public:
  void opened(MHD_Connection* connection) {
    // A copy, since the library may close its own before it reports that.
    const int socket = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    const std::lock_guard lock(mutex_);
    idle_.push_back({connection, Descriptor(fcntl(socket, F_DUPFD_CLOEXEC, 0))});
    if (idle_.size() <= kMaxIdle) return;
    shutdown(idle_.front().socket.get(), SHUT_RDWR);
    idle_.pop_front();
  }

  void answering(MHD_Connection* connection) { move(connection, idle_, busy_); }
  void answered(MHD_Connection* connection) { move(connection, busy_, idle_); }

  void closed(MHD_Connection* connection) {
    Entries gone;
    move(connection, idle_, gone);
    move(connection, busy_, gone);
  }

 private:
  struct Entry {
    MHD_Connection* connection;
    Descriptor socket;
  };
  using Entries = std::list<Entry>;

  void move(MHD_Connection* connection, Entries& from, Entries& to) {
    const std::lock_guard lock(mutex_);
    const auto found = std::find_if(from.begin(), from.end(),
                                    [&](const Entry& entry) { return entry.connection == connection; });
    if (found != from.end()) to.splice(to.end(), from, found);
  }

  std::mutex mutex_;
  Entries idle_, busy_;
};

/// One request, from its head to the end of its response.
struct Exchange {
  Request request;
  const Route* route = nullptr;
  bool downloading = false;
};

Fields fields_of(MHD_Connection* connection, MHD_ValueKind kind) {
  const auto add = [](void* fields, MHD_ValueKind of, const char* name, const char* given) -> Result {
    const std::string value = given != nullptr ? given : "";
    if (of == MHD_HEADER_KIND)
      static_cast<Fields*>(fields)->emplace(lower_case(name), value);
    else
      static_cast<Fields*>(fields)->emplace(percent_decode(name), percent_decode(value));
    return MHD_YES;
  };
  Fields fields;
  MHD_get_connection_values(connection, kind, add, &fields);
  return fields;
}

std::string repeated_parameter(MHD_Connection* connection) {
  struct Names {
    std::set<std::string> seen;
    std::string repeated;
  } names;
  const auto add = [](void* state, MHD_ValueKind, const char* given, const char*) -> Result {
    Names& so_far = *static_cast<Names*>(state);
    if (const std::string name = percent_decode(given); !so_far.seen.insert(name).second && !name.empty())
      so_far.repeated = name;
    return MHD_YES;
  };
  MHD_get_connection_values(connection, MHD_GET_ARGUMENT_KIND, add, &names);
  return names.repeated;
}

std::string client_of(MHD_Connection* connection) {
  const sockaddr* address =
      MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr;
  const auto bytes = [](const auto& part) {
    return std::string(reinterpret_cast<const char*>(&part), sizeof part);
  };
  if (address == nullptr) return "";
  if (address->sa_family == AF_INET) return bytes(reinterpret_cast<const sockaddr_in*>(address)->sin_addr);
  return address->sa_family == AF_INET6 ? bytes(reinterpret_cast<const sockaddr_in6*>(address)->sin6_addr)
                                        : "";
}

Response too_large(const Route& route) {
  return text_response(413, fmt::format("The body may be at most {} bytes.", route.max_body_bytes));
}

Response handle(const Exchange& exchange) try {
  return exchange.route->handler(exchange.request);
} catch (const InputError& error) {
  return text_response(400, error.what());
} catch (const std::exception& error) {
  log::warn("http: {}", error.what());
  return text_response(500, "The log has the cause.");
}

/// Takes over `content`.
Result queue(MHD_Connection* connection, Response& response, MHD_Response* content) {
  const std::unique_ptr<MHD_Response, void (*)(MHD_Response*)> owner(content, MHD_destroy_response);
  if (!owner) return MHD_NO;
  response.headers.emplace("Content-Type", response.content_type);
  response.headers.emplace("Cache-Control", "no-store");
  response.headers.emplace("X-Content-Type-Options", "nosniff");
  for (const auto& [name, value] : response.headers)
    MHD_add_response_header(content, name.c_str(), value.c_str());
  return MHD_queue_response(connection, static_cast<unsigned>(response.status), content);
}

Result queue_body(MHD_Connection* connection, Response response) {
  return queue(
      connection, response,
      MHD_create_response_from_buffer(response.body.size(), response.body.data(), MHD_RESPMEM_MUST_COPY));
}

Result queue_stream(MHD_Connection* connection, Response response) {
  struct Stream {
    std::string piece;
    std::function<std::string()> more;
    std::size_t sent = 0;  ///< Of the piece.
  };
  const auto read = [](void* state, std::uint64_t, char* bytes, std::size_t room) -> ssize_t {
    Stream& stream = *static_cast<Stream*>(state);
    try {
      if (stream.sent == stream.piece.size()) {
        stream.piece = stream.more();
        stream.sent = 0;
      }
    } catch (const std::exception& error) {
      log::warn("http: {}", error.what());
      return MHD_CONTENT_READER_END_WITH_ERROR;
    }
    const std::size_t count = stream.piece.copy(bytes, room, stream.sent);
    stream.sent += count;
    return count > 0 ? static_cast<ssize_t>(count) : MHD_CONTENT_READER_END_OF_STREAM;
  };
  auto* stream = new Stream{std::move(response.body), std::move(response.more)};
  MHD_Response* content =
      MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, kStreamBlockBytes, read, stream,
                                        [](void* state) { delete static_cast<Stream*>(state); });
  if (content == nullptr) delete stream;
  return queue(connection, response, content);
}

Result queue_file(MHD_Connection* connection, const Request& request, Response response) {
  Descriptor file(open(response.file.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status {};
  if (!file || fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode))
    return queue_body(connection, not_found());

  const auto size = static_cast<std::uint64_t>(status.st_size);
  const std::optional<ByteRange> range = parse_range(value_of(request.headers, "range"), size);
  const auto [start, end] = range.value_or(ByteRange{0, size});
  response.headers["Accept-Ranges"] = "bytes";
  if (range && start >= end)
    return queue_body(connection,
                      {416, kPlainText, "", "", {{"Content-Range", fmt::format("bytes */{}", size)}}});
  if (range) {
    response.status = 206;
    response.headers["Content-Range"] = fmt::format("bytes {}-{}/{}", start, end - 1, size);
  }
  MHD_Response* content = MHD_create_response_from_fd_at_offset64(end - start, file.get(), start);
  if (content != nullptr) file.release();
  return queue(connection, response, content);
}

}  // namespace

class Server::Daemon {
 public:
  Daemon(Descriptor listener, Router router) : router_(std::move(router)) {
    constexpr unsigned kFlags = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC;
    // clang-format off
    daemon_ = MHD_start_daemon(kFlags, 0, nullptr, nullptr, on_request, this,
                               MHD_OPTION_LISTEN_SOCKET, listener.release(),
                               MHD_OPTION_CONNECTION_LIMIT, kMaxConnections,
                               MHD_OPTION_CONNECTION_TIMEOUT, kSilenceSeconds,
                               MHD_OPTION_CONNECTION_MEMORY_LIMIT, kHeadBytes,
                               MHD_OPTION_THREAD_STACK_SIZE, kStackBytes,
                               MHD_OPTION_UNESCAPE_CALLBACK, &leave_escaped, this,
                               MHD_OPTION_NOTIFY_CONNECTION, &on_connection, this,
                               MHD_OPTION_NOTIFY_COMPLETED, &on_completed, this,
                               MHD_OPTION_END);
    // clang-format on
    if (daemon_ == nullptr)
      throw Error(fmt::format("the HTTP server cannot start: {}", std::strerror(errno)));
  }
  Daemon(const Daemon&) = delete;
  Daemon& operator=(const Daemon&) = delete;
  ~Daemon() { MHD_stop_daemon(daemon_); }

 private:
  /// Decoded in place, a path would end at its first %00.
  static std::size_t leave_escaped(void*, MHD_Connection*, char* text) { return std::strlen(text); }

  static void on_connection(void* self, MHD_Connection* connection, void**,
                            MHD_ConnectionNotificationCode change) {
    IdleConnections& idle = static_cast<Daemon*>(self)->idle_;
    if (change == MHD_CONNECTION_NOTIFY_STARTED)
      idle.opened(connection);
    else
      idle.closed(connection);
  }

  /// Called once for the head, once for each piece of the body, and once more at the end.
  static Result on_request(void* self, MHD_Connection* connection, const char* path, const char* method,
                           const char*, const char* piece, std::size_t* size, void** state) try {
    Daemon& daemon = *static_cast<Daemon*>(self);
    if (*state == nullptr) {
      *state = new Exchange{{method, percent_decode(path), fields_of(connection, MHD_GET_ARGUMENT_KIND),
                             fields_of(connection, MHD_COOKIE_KIND), fields_of(connection, MHD_HEADER_KIND),
                             "", client_of(connection), repeated_parameter(connection)}};
      return daemon.admit(connection, *static_cast<Exchange*>(*state));
    }
    Exchange& exchange = *static_cast<Exchange*>(*state);
    if (exchange.route == nullptr) return MHD_NO;
    if (*size == 0) return daemon.answer(connection, exchange);
    // A chunked body gives no length ahead, and the library cannot answer in the middle of one.
    if (exchange.request.body.size() + *size > exchange.route->max_body_bytes) return MHD_NO;
    exchange.request.body.append(piece, std::exchange(*size, 0));
    return MHD_YES;
  } catch (const std::exception& error) {
    log::warn("http: {}", error.what());
    return MHD_NO;
  }

  static void on_completed(void* self, MHD_Connection* connection, void** state, MHD_RequestTerminationCode) {
    Daemon& daemon = *static_cast<Daemon*>(self);
    const std::unique_ptr<Exchange> exchange(static_cast<Exchange*>(std::exchange(*state, nullptr)));
    if (exchange && exchange->downloading) --daemon.downloads_;
    daemon.idle_.answered(connection);
  }

  /// Refuses a request before any of its body is read.
  Result admit(MHD_Connection* connection, Exchange& exchange) const {
    const std::variant<const Route*, Response> found = router_.find(exchange.request);
    if (const auto* refusal = std::get_if<Response>(&found))
      return queue_body(connection, in_form_of(exchange.request, *refusal));
    const Route& route = *std::get<const Route*>(found);
    if (parse_count(value_of(exchange.request.headers, "content-length")).value_or(0) > route.max_body_bytes)
      return queue_body(connection, in_form_of(exchange.request, too_large(route)));
    exchange.route = &route;
    return MHD_YES;
  }

  Result answer(MHD_Connection* connection, Exchange& exchange) {
    idle_.answering(connection);
    const std::optional<Response> refusal = router_.late_refusal(exchange.request, *exchange.route);
    Response response = in_form_of(exchange.request, refusal ? *refusal : handle(exchange));
    if (response.file.empty() && !response.more) return queue_body(connection, std::move(response));
    exchange.downloading = true;
    if (++downloads_ > kMaxDownloads)
      return queue_body(connection, in_form_of(exchange.request,
                                               text_response(503, "Too many files are being downloaded.")));
    return response.more ? queue_stream(connection, std::move(response))
                         : queue_file(connection, exchange.request, std::move(response));
  }

  const Router router_;
  IdleConnections idle_;
  std::atomic<int> downloads_{0};
  MHD_Daemon* daemon_ = nullptr;
};

Server::Server(Descriptor listener, Router router)
    : daemon_(std::make_unique<Daemon>(std::move(listener), std::move(router))) {}

Server::~Server() = default;

}  // namespace saccade::http
