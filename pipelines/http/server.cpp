// The sockets are ours, because the versions of cpp-httplib that distributions ship put no limit on a
// request's head, and give a thread to each idle connection. Here one thread gathers heads, within a size and
// a time, and a worker sees only a whole one.
#include "pipelines/http/server.h"

#include <httplib.h>
#include <sys/socket.h>

#include <list>

namespace saccade::http {

constexpr std::size_t kMaxConnections = 128;  ///< Sending their heads; and as many again being answered.

class HttpServer::Implementation {
 public:
  Implementation(Descriptor listener, int threads, Responder responder)
      : listener_(std::move(listener)),
        responder_(std::move(responder)),
        workers_(threads),
        gatherer_([this] { gather(); }) {}

  ~Implementation() {
    stop_.ring();
    gatherer_.join();
    workers_.shutdown();
  }

 private:
  using Pending = std::list<std::shared_ptr<Connection>>;

  void gather() {
    pthread_setname_np(pthread_self(), "http");
    for (Pending pending;;) {
      std::vector<pollfd> watched = {{stop_.descriptor(), POLLIN, 0}, {listener_.get(), POLLIN, 0}};
      for (const auto& connection : pending) watched.push_back({connection->descriptor(), POLLIN, 0});
      poll(watched.data(), watched.size(), pending.empty() ? -1 : 250);
      if (watched[0].revents != 0) return;

      auto happened = watched.begin() + 2;
      for (auto at = pending.begin(); at != pending.end(); ++happened) {
        const Connection::Head head = happened->revents != 0 ? (*at)->receive() : Connection::Head::partial;
        if (head == Connection::Head::whole) hand_over(*at);
        at = head == Connection::Head::partial && !(*at)->overdue() ? std::next(at) : pending.erase(at);
      }
      if (watched[1].revents != 0) admit(pending);
    }
  }

  void admit(Pending& pending) {
    Descriptor peer(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (!peer)
      return std::this_thread::sleep_for(std::chrono::milliseconds(20));  // out of descriptors, perhaps
    if (pending.size() >= kMaxConnections) pending.pop_front();
    pending.push_back(std::make_shared<Connection>(std::move(peer)));
  }

  void hand_over(const std::shared_ptr<Connection>& connection) {
    if (in_hand_ >= kMaxConnections) return connection->refuse("503 Service Unavailable");
    ++in_hand_;
    workers_.enqueue([this, connection] {
      responder_.answer(*connection, stop_);
      --in_hand_;
    });
  }

  const Descriptor listener_;
  const Responder responder_;
  const Bell stop_;  ///< Only polled, so that one ring reaches every thread.
  std::atomic<std::size_t> in_hand_{0};
  httplib::ThreadPool workers_;
  std::thread gatherer_;
};

HttpServer::HttpServer(Descriptor listener, int threads, Responder responder)
    : implementation_(std::make_unique<Implementation>(std::move(listener), threads, std::move(responder))) {}

HttpServer::~HttpServer() = default;

}  // namespace saccade::http
