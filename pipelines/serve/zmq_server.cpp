#include "pipelines/serve/zmq_server.h"

#include <pthread.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <zmq.h>

#include <atomic>
#include <deque>
#include <list>
#include <thread>

#include "base/descriptor.h"
#include "base/log.h"
#include "pipelines/serve/frigate.h"

namespace saccade::serve {
namespace {

/// libzmq drops a client that sends a larger part. This holds 1280x1280 in float32.
constexpr std::int64_t kMaxPartBytes = 20 << 20;
constexpr std::size_t kMaxParts = 8;
constexpr std::size_t kMaxWaiting = 32;
/// The messages that libzmq keeps for one client, each way. Frigate has one on its way at a time.
constexpr int kClientQueue = 4;
/// On closing: for the pictures that wait to be answered, and then for those answers to go out.
constexpr std::chrono::seconds kLastPicturesTime{1};
constexpr int kLastRepliesMs = 200;

class MessagePart {
 public:
  MessagePart() { zmq_msg_init(&message_); }
  MessagePart(const MessagePart&) = delete;
  MessagePart& operator=(const MessagePart&) = delete;
  ~MessagePart() { zmq_msg_close(&message_); }

  bool receive(void* socket) { return zmq_msg_recv(&message_, socket, ZMQ_DONTWAIT) >= 0; }
  bool is_last() { return zmq_msg_more(&message_) == 0; }
  std::string_view bytes() {
    return {static_cast<const char*>(zmq_msg_data(&message_)), zmq_msg_size(&message_)};
  }

 private:
  zmq_msg_t message_;
};

/// libzmq removes whatever is at an ipc:// endpoint's path.
void check_path_is_free(const std::string& path) {
  struct stat status {};
  if (lstat(path.c_str(), &status) != 0) return;
  if (!S_ISSOCK(status.st_mode)) throw Error(path + " is there already, and is not a socket");
  const Descriptor probe(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  sockaddr_un address{AF_UNIX, {}};
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  if (connect(probe.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0)
    throw Error("another program is listening on " + path);
}

}  // namespace

class ZmqServer::Loop {
 public:
  Loop(const std::string& endpoint, const Dispatcher& dispatcher) : dispatcher_(dispatcher) {
    check_path_is_free(socket_path_of(endpoint));
    // A ROUTER, unlike a REP, takes the next request before it has answered the last.
    socket_.reset(zmq_socket(context_.get(), ZMQ_ROUTER));
    set(ZMQ_LINGER, kLastRepliesMs);
    set(ZMQ_MAXMSGSIZE, kMaxPartBytes);
    set(ZMQ_RCVHWM, kClientQueue);
    set(ZMQ_SNDHWM, kClientQueue);
    set(ZMQ_TCP_KEEPALIVE, 1);
    set(ZMQ_IPV6, endpoint.find('[') != std::string::npos ? 1 : 0);
    if (zmq_bind(socket_.get(), endpoint.c_str()) != 0)
      throw Error(fmt::format("cannot listen on {}: {}", endpoint, zmq_strerror(zmq_errno())));
    thread_ = std::thread([this] { run(); });
  }

  ~Loop() {
    stopping_ = true;
    wake_.notify();
    thread_.join();
  }

 private:
  /// The parts that lead a reply back to its client.
  using Envelope = std::vector<std::string>;

  struct Waiting {
    Envelope envelope;
    std::unique_ptr<Job> job;
  };

  template <class Value>
  void set(int option, Value value) {
    if (zmq_setsockopt(socket_.get(), option, &value, sizeof value) != 0)
      throw Error(fmt::format("ZMQ cannot start: {}", zmq_strerror(zmq_errno())));
  }

  void run() {
    pthread_setname_np(pthread_self(), "zmq");
    while (!stopping_) try {
        zmq_pollitem_t items[] = {{socket_.get(), 0, ZMQ_POLLIN, 0},
                                  {nullptr, wake_.descriptor(), ZMQ_POLLIN, 0}};
        zmq_poll(items, 2, -1);
        wake_.wait({});
        answer_settled();
        if (items[0].revents != 0) take_request();
      } catch (const std::exception& error) {
        log::warn("serve: {}", error.what());
      }
    const sources::SteadyClock::time_point deadline = sources::SteadyClock::now() + kLastPicturesTime;
    for (const Waiting& entry : waiting_) entry.job->request().wait_until(deadline);
    answer_settled();
  }

  void take_request() {
    std::deque<MessagePart> parts;
    do {
      if (parts.size() == kMaxParts) parts.pop_back();
      if (!parts.emplace_back().receive(socket_.get())) return;
    } while (!parts.back().is_last());

    // The client's identity comes first. A REQ socket then sends an empty part, after any that proxies added.
    std::vector<std::string_view> body;
    for (MessagePart& part : parts) body.push_back(part.bytes());
    const auto empty = std::find(body.begin(), body.end(), "");
    const auto start = empty != body.end() ? empty + 1 : body.begin() + 1;
    Envelope envelope(body.begin(), start);
    body.erase(body.begin(), start);
    try {
      act_on(body, envelope);
    } catch (const Error& error) {
      refuse(envelope, error);
    }
  }

  void act_on(const std::vector<std::string_view>& body, const Envelope& envelope) {
    const std::shared_ptr<const Offer> offer = dispatcher_.offer();
    FrigateRequest request = parse_frigate_request(body, offer && offer->settings.bgr);
    // Whatever model it names, it gets the one that is served. Frigate then has no reason to send its own.
    if (request.kind == FrigateRequest::Kind::handshake)
      return send(envelope, R"({"model_available":true,"model_loaded":true})");
    if (request.kind == FrigateRequest::Kind::upload)
      return send(envelope, R"({"model_saved":false,"model_loaded":false})");
    if (waiting_.size() == kMaxWaiting) {
      dispatcher_.count_refusal();
      throw Unanswered("the model is too busy");
    }
    waiting_.push_back({envelope, dispatcher_.start(std::move(request.picture))});
    waiting_.back().job->request().on_settled([this] { wake_.notify(); });
    wake_.notify();  // It may be settled already.
  }

  void answer_settled() {
    for (auto next = waiting_.begin(); next != waiting_.end();) {
      const auto entry = next++;
      if (!entry->job->request().settled()) continue;
      const Waiting settled = std::move(*entry);
      waiting_.erase(entry);
      try {
        send(settled.envelope, frigate_rows(settled.job->result(), settled.job->offer().label_map));
      } catch (const Unanswered& error) {
        refuse(settled.envelope, error);
      }
    }
  }

  /// A client that repeats its mistake for each frame is logged once.
  void refuse(const Envelope& envelope, const Error& error) {
    if (std::exchange(last_refusal_, error.what()) != error.what())
      log::warn("serve: a ZMQ request was refused: {}", error.what());
    send(envelope, frigate_error(error.what()));
  }

  /// It never waits. The reply to a client that has gone, or does not read, is dropped.
  void send(const Envelope& envelope, std::string_view reply) {
    for (const std::string& part : envelope)
      zmq_send(socket_.get(), part.data(), part.size(), ZMQ_SNDMORE | ZMQ_DONTWAIT);
    zmq_send(socket_.get(), reply.data(), reply.size(), ZMQ_DONTWAIT);
  }

  const Dispatcher& dispatcher_;
  const std::unique_ptr<void, int (*)(void*)> context_{zmq_ctx_new(), zmq_ctx_term};
  std::unique_ptr<void, int (*)(void*)> socket_{nullptr, zmq_close};
  EventFd wake_;
  std::list<Waiting> waiting_;  ///< After `wake_`, which its jobs notify.
  std::string last_refusal_;
  std::atomic<bool> stopping_{false};
  std::thread thread_;
};

ZmqServer::ZmqServer(const std::string& endpoint, const Dispatcher& dispatcher)
    : loop_(std::make_unique<Loop>(endpoint, dispatcher)) {}

ZmqServer::~ZmqServer() = default;

}  // namespace saccade::serve
