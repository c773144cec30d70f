// MQTT through libmosquitto. Each connection is a new client with a clean session: the outbox, not the
// library, remembers what the broker has yet to acknowledge, so the order holds across reconnects.
#include <mosquitto.h>

#include <cerrno>
#include <cstring>
#include <map>

#include "base/log.h"
#include "base/text.h"
#include "pipelines/outputs/forwarder.h"
#include "pipelines/outputs/topics.h"

namespace saccade::outputs {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::milliseconds;
using Retained = std::map<std::string, std::string>;

constexpr int kQos = 1;
constexpr int kWindow = 64;  ///< Messages sent and not yet acknowledged.
constexpr int kKeepAliveSeconds = 20;
constexpr std::chrono::seconds kConnectTime{10};
constexpr milliseconds kGoodbyeTime{500};
constexpr const char* kSystemCertificates = "/etc/ssl/certs";

/// One connection. Everything throws Error when it fails.
class Connection {
 public:
  Connection(const OutputSettings& settings, const std::string& client_id, Route& route)
      : prefix_(settings.topic),
        route_(route),
        client_(mosquitto_new(client_id.c_str(), true, this), mosquitto_destroy) {
    if (!client_) throw Error("the MQTT client id is not allowed");
    const Url url = parse_url(settings.url).value();
    const bool secure = url.scheme == "mqtts";
    const int port = url.endpoint.port != 0 ? url.endpoint.port : secure ? 8883 : 1883;
    broker_ = fmt::format("{}:{}", url.endpoint.host, port);

    set_callbacks();
    mosquitto_max_inflight_messages_set(client_.get(), 0);
    check(mosquitto_will_set(client_.get(), status_topic(prefix_).c_str(), 7, "offline", kQos, true));
    if (!settings.username.empty())
      check(mosquitto_username_pw_set(client_.get(), settings.username.c_str(), or_null(settings.password)));
    if (secure)
      check(mosquitto_tls_set(
          client_.get(), or_null(settings.ca_file), settings.ca_file.empty() ? kSystemCertificates : nullptr,
          or_null(settings.cert_file), or_null(settings.key_file), [](char*, int, int, void*) { return 0; }));
    check(mosquitto_connect_async(client_.get(), url.endpoint.host.c_str(), port, kKeepAliveSeconds));
  }

  /// False when the route is stopping.
  bool wait_until_accepted() {
    const Clock::time_point deadline = Clock::now() + kConnectTime;
    while (!accepted_ && !route_.stopping) {
      if (Clock::now() > deadline) throw Error(broker_ + ": no answer");
      exchange(milliseconds(250));
      // During a TLS handshake the library asks to write whether or not it has anything to send.
      if (!accepted_) std::this_thread::sleep_for(milliseconds(5));
    }
    return accepted_;
  }

  void retain(const std::string& topic, const std::string& payload) { publish(topic, payload, 0); }

  void send_from_outbox() {
    for (const Outbox::Entry& entry :
         route_.outbox->peek(sent_, kWindow - static_cast<int>(window_.size()))) {
      publish(message_topic(prefix_, entry.message.camera, entry.message.kind), entry.message.json, entry.id);
      sent_ = entry.id;
    }
  }

  /// Waits for the network or the bell, and lets the library read, write and ping.
  void exchange(milliseconds timeout) {
    const int socket = mosquitto_socket(client_.get());
    if (socket < 0) check(MOSQ_ERR_CONN_LOST);
    const auto wanted = static_cast<short>(POLLIN | (mosquitto_want_write(client_.get()) ? POLLOUT : 0));
    const short happened = route_.wakeup.wait(timeout, {socket, wanted, 0});
    if ((happened & ~POLLOUT) != 0) check(mosquitto_loop_read(client_.get(), 1));
    if ((happened & (POLLERR | POLLHUP)) != 0) check(accepted_ ? MOSQ_ERR_CONN_LOST : MOSQ_ERR_NO_CONN);
    if (mosquitto_want_write(client_.get())) check(mosquitto_loop_write(client_.get(), 1));
    check(mosquitto_loop_misc(client_.get()));
    for (; !window_.empty() && window_.front().acknowledged; window_.pop_front())
      if (window_.front().id != 0) route_.outbox->acknowledge(window_.front().id);
  }

  /// A broker discards the will of a client that disconnects, so that waits until it has the status.
  void say_goodbye() {
    retain(status_topic(prefix_), "offline");
    const Clock::time_point deadline = Clock::now() + kGoodbyeTime;
    while (!window_.empty() && Clock::now() < deadline) exchange(milliseconds(50));
    if (window_.empty()) mosquitto_disconnect(client_.get());
  }

 private:
  struct Sent {
    int packet = 0;
    std::int64_t id = 0;  ///< In the outbox; 0 for a retained message.
    bool acknowledged = false;
  };

  static const char* or_null(const std::string& text) { return text.empty() ? nullptr : text.c_str(); }

  void set_callbacks() {
    mosquitto_connect_callback_set(client_.get(), [](mosquitto*, void* self, int refusal) {
      auto& connection = *static_cast<Connection*>(self);
      connection.accepted_ = refusal == 0;
      if (refusal != 0) connection.detail_ = mosquitto_connack_string(refusal);
    });
    mosquitto_publish_callback_set(client_.get(), [](mosquitto*, void* self, int packet) {
      for (Sent& sent : static_cast<Connection*>(self)->window_) sent.acknowledged |= sent.packet == packet;
    });
    mosquitto_log_callback_set(client_.get(), [](mosquitto*, void* self, int level, const char* text) {
      auto& connection = *static_cast<Connection*>(self);
      if (level == MOSQ_LOG_ERR && connection.detail_.empty()) connection.detail_ = text;
    });
  }

  void publish(const std::string& topic, const std::string& payload, std::int64_t id) {
    window_.push_back({0, id});
    check(mosquitto_publish(client_.get(), &window_.back().packet, topic.c_str(),
                            static_cast<int>(payload.size()), payload.data(), kQos, id == 0));
  }

  void check(int status) const {
    if (status == MOSQ_ERR_SUCCESS) return;
    std::string cause = !detail_.empty() ? detail_ : mosquitto_strerror(status);
    if (detail_.empty() && status == MOSQ_ERR_NO_CONN) cause = "cannot connect";
    if (!cause.empty() && cause.back() == '.') cause.pop_back();
    throw Error(broker_ + ": " + cause);
  }

  const std::string prefix_;
  Route& route_;
  std::string broker_, detail_;
  bool accepted_ = false;
  std::deque<Sent> window_;
  std::int64_t sent_ = 0;
  std::unique_ptr<mosquitto, void (*)(mosquitto*)> client_;
};

class MqttCourier final : public Courier {
 public:
  MqttCourier(OutputSettings settings, const std::string& identity)
      : settings_(std::move(settings)),
        // Every broker takes 23 letters and digits.
        client_id_(!settings_.client_id.empty() ? settings_.client_id
                                                : "saccade" + fingerprint(identity + '\0' + settings_.name)) {
    [[maybe_unused]] static const int initialised = mosquitto_lib_init();
  }

  void deliver(Route& route) override {
    Connection connection(settings_, client_id_, route);
    if (!connection.wait_until_accepted()) return;
    route.reached();
    connection.retain(status_topic(settings_.topic), "online");
    announcement_due_ = true;
    while (!route.stopping) {
      if (announcement_due_.exchange(false)) announce(connection);
      connection.send_from_outbox();
      connection.exchange(milliseconds(1000));
    }
    connection.say_goodbye();
  }

  void describe(const config::Config& config) override {
    if (!settings_.home_assistant) return;
    const std::lock_guard<std::mutex> lock(mutex_);
    discovery_ = discovery_messages(config, settings_.topic);
    announcement_due_ = true;
  }

 private:
  /// An empty retained message removes the entity of a camera or zone that has gone.
  void announce(Connection& connection) {
    std::unique_lock<std::mutex> lock(mutex_);
    Retained current = discovery_;
    lock.unlock();
    for (const auto& [topic, payload] : current) connection.retain(topic, payload);
    for (const auto& old : announced_)
      if (current.count(old.first) == 0) connection.retain(old.first, "");
    announced_ = std::move(current);
  }

  const OutputSettings settings_;
  const std::string client_id_;
  std::mutex mutex_;
  Retained discovery_, announced_;
  std::atomic<bool> announcement_due_{false};
};

}  // namespace

std::unique_ptr<Courier> make_mqtt_courier(const OutputSettings& settings, const std::string& identity) {
  return std::make_unique<MqttCourier>(settings, identity);
}

}  // namespace saccade::outputs
