#include "pipelines/outputs/mqtt_client.h"

#include <fmt/core.h>
#include <mosquitto.h>
#include <mqtt_protocol.h>
#include <netdb.h>
#include <netinet/in.h>

#include <sys/socket.h>

#include <algorithm>
#include <thread>
#include <vector>

namespace saccade::outputs {
namespace {

constexpr int kQos = 1;
constexpr int kKeepAliveSeconds = 20;
constexpr std::chrono::seconds kConnectTime{10}, kAnswerTime{30};
constexpr std::chrono::milliseconds kGoodbyeTime{500}, kTurn{100};
constexpr const char* kSystemCertificates = "/etc/ssl/certs";

constexpr int kFirstFailure = 0x80;  ///< Of MQTT 5's reason codes.

const char* or_null(const std::string& text) { return text.empty() ? nullptr : text.c_str(); }

bool is_secure(const Url& url) { return url.scheme == "mqtts"; }

int port_of(const Url& url) {
  if (url.endpoint.port != 0) return url.endpoint.port;
  return is_secure(url) ? 8883 : 1883;
}

Error broker_error(const Url& url, std::string cause) {
  if (!cause.empty() && cause.back() == '.') cause.pop_back();
  return Error(fmt::format("{}:{}: {}", url.endpoint.host, port_of(url), cause));
}

std::string words_for(int reason) {
  if (reason == MQTT_RC_NOT_AUTHORIZED) return mosquitto_connack_string(CONNACK_REFUSED_NOT_AUTHORIZED);
  if (reason >= kFirstFailure) return mosquitto_reason_string(reason);
  return mosquitto_connack_string(reason);
}

Answer answer_of(int reason) {
  if (reason < kFirstFailure) return {};
  Answer answer{Answer::Verdict::refused};
  if (reason == MQTT_RC_QUOTA_EXCEEDED) answer.verdict = Answer::Verdict::busy;
  if (reason == MQTT_RC_PACKET_TOO_LARGE || reason == MQTT_RC_PAYLOAD_FORMAT_INVALID)
    answer.verdict = Answer::Verdict::rejected;
  answer.reason = fmt::format("the broker answered '{}'", mosquitto_reason_string(reason));
  return answer;
}

bool takes_connections(const addrinfo& address, const Interrupts& interrupts) {
  const Descriptor probe(socket(address.ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (::connect(probe.get(), address.ai_addr, address.ai_addrlen) != 0 && errno != EINPROGRESS) return false;
  const auto deadline = std::chrono::steady_clock::now() + kConnectTime;
  while (!interrupts.stopping && std::chrono::steady_clock::now() < deadline)
    if (const short happened = interrupts.wakeup.wait(kTurn, {probe.get(), POLLOUT, 0}))
      return happened == POLLOUT;
  return false;
}

}  // namespace

/// Unless it may block, the library tries only the first address of a name. So it is given each in turn. TLS
/// needs the name itself: there a local address chooses the family, and only a later one of a family needs
/// the blocking call, which is made once that address is known to be up.
struct MqttClient::Address {
  std::string host;
  const char* local = nullptr;
  bool blocking = false;
};

std::unique_ptr<MqttClient> MqttClient::connect(Options options, const Interrupts& interrupts) {
  [[maybe_unused]] static const int initialised = mosquitto_lib_init();

  const Url& url = options.broker.url;
  const addrinfo hints{0, AF_UNSPEC, SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int code =
          getaddrinfo(url.endpoint.host.c_str(), std::to_string(port_of(url)).c_str(), &hints, &found))
    throw broker_error(url, gai_strerror(code));
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> addresses(found, freeaddrinfo);

  std::vector<int> families;
  for (const addrinfo* each = found; each != nullptr && !interrupts.stopping; each = each->ai_next) {
    Address address{url.endpoint.host};
    if (is_secure(url)) {
      address.local = each->ai_family == AF_INET6 ? "::" : "0.0.0.0";
      address.blocking = std::count(families.begin(), families.end(), each->ai_family) != 0;
      families.push_back(each->ai_family);
      if (found->ai_next != nullptr && !takes_connections(*each, interrupts)) continue;
    } else {
      char numeric[NI_MAXHOST] = {};
      getnameinfo(each->ai_addr, each->ai_addrlen, numeric, sizeof numeric, nullptr, 0, NI_NUMERICHOST);
      address.host = numeric;
    }
    if (std::unique_ptr<MqttClient> client = negotiate(options, address, interrupts)) return client;
  }
  throw broker_error(url, "cannot connect, since nothing there takes the connection. Is the broker running?");
}

/// Null where nothing takes the connection.
std::unique_ptr<MqttClient> MqttClient::negotiate(Options options, const Address& address,
                                                  const Interrupts& interrupts) {
  for (;;) {
    std::unique_ptr<MqttClient> client(new MqttClient(options, interrupts));
    try {
      client->open(address);
      return client;
    } catch (const Error&) {
      const int reason = client->connack_.value_or(0);
      if (!client->reached_ && client->detail_.empty()) return nullptr;
      // Some older brokers hang up on a version that they do not know, without the answer that is due.
      const bool unanswered = !client->connack_ && client->detail_.empty() && !options.known_to_have_mqtt5;
      if (interrupts.stopping) throw;
      if (options.mqtt5 && (reason == MQTT_RC_UNSUPPORTED_PROTOCOL_VERSION ||
                            reason == CONNACK_REFUSED_PROTOCOL_VERSION || unanswered))
        options.mqtt5 = false;
      else if (options.retain_will && reason == MQTT_RC_RETAIN_NOT_SUPPORTED)
        options.retain_will = false;
      else
        throw;
    }
  }
}

MqttClient::MqttClient(Options options, const Interrupts& interrupts)
    : options_(std::move(options)),
      interrupts_(interrupts),
      client_(mosquitto_new(options_.client_id.c_str(), true, this), mosquitto_destroy) {
  if (!client_) throw Error("the MQTT client id is not allowed");
  set_callbacks();
  mosquitto_max_inflight_messages_set(client_.get(), 0);
  mosquitto_int_option(client_.get(), MOSQ_OPT_TCP_NODELAY, 1);  // or the end of each window waits for TCP
  const std::string& will = options_.will;
  check(mosquitto_will_set(client_.get(), options_.will_topic.c_str(), static_cast<int>(will.size()),
                           will.data(), kQos, options_.retain_will));
  const ReceiverSettings& broker = options_.broker;
  if (!broker.url.username.empty())
    check(
        mosquitto_username_pw_set(client_.get(), broker.url.username.c_str(), or_null(broker.url.password)));
  if (is_secure(broker.url))
    check(mosquitto_tls_set(client_.get(), or_null(broker.ca_file),
                            broker.ca_file.empty() ? kSystemCertificates : nullptr, or_null(broker.cert_file),
                            or_null(broker.key_file), [](char*, int, int, void*) { return 0; }));
}

void MqttClient::set_callbacks() {
  mosquitto_connect_callback_set(client_.get(), [](mosquitto*, void* self, int reason) {
    static_cast<MqttClient*>(self)->take_connack(reason);
  });
  mosquitto_disconnect_callback_set(client_.get(), [](mosquitto*, void* self, int reason) {
    static_cast<MqttClient*>(self)->blames_packet_ |= reason == MQTT_RC_PACKET_TOO_LARGE;
  });
  mosquitto_log_callback_set(client_.get(), [](mosquitto*, void* self, int level, const char* text) {
    auto& client = *static_cast<MqttClient*>(self);
    if (level == MOSQ_LOG_ERR && client.detail_.empty()) client.detail_ = text;
  });
  mosquitto_int_option(client_.get(), MOSQ_OPT_PROTOCOL_VERSION,
                       options_.mqtt5 ? MQTT_PROTOCOL_V5 : MQTT_PROTOCOL_V311);
  mosquitto_publish_v5_callback_set(
      client_.get(), [](mosquitto*, void* self, int packet, int reason, const mosquitto_property*) {
        static_cast<MqttClient*>(self)->take_puback(packet, reason);
      });
}

void MqttClient::take_connack(int reason) {
  connack_ = reason;
  reached_ = true;
  if (reason != 0) detail_ = words_for(reason);
}

void MqttClient::take_puback(int packet, int reason) {
  for (Sent& sent : sent_)
    if (sent.packet == packet) sent.answer = answer_of(reason);
}

void MqttClient::open(const Address& address) {
  const auto begin = address.blocking ? mosquitto_connect_bind : mosquitto_connect_bind_async;
  check(begin(client_.get(), address.host.c_str(), port_of(options_.broker.url), kKeepAliveSeconds,
              address.local));

  const auto deadline = std::chrono::steady_clock::now() + kConnectTime;
  while (connack_ != 0) {
    if (interrupts_.stopping || std::chrono::steady_clock::now() > deadline)
      throw broker_error(options_.broker.url, "no answer");
    // A plain connection's first write succeeds only once the address has taken it.
    reached_ = reached_ || !mosquitto_want_write(client_.get());
    exchange(kTurn);
    // During a TLS handshake the library asks to write whether or not it has anything to send.
    if (!connack_) std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

void MqttClient::publish(const std::string& topic, const std::string& payload, bool retain,
                         std::function<void(const Answer&)> on_answer) {
  Sent& sent = sent_.emplace_back(Sent{0, std::move(on_answer)});
  const int status = mosquitto_publish(client_.get(), &sent.packet, topic.c_str(),
                                       static_cast<int>(payload.size()), payload.data(), kQos, retain);
  if (status == MOSQ_ERR_OVERSIZE_PACKET) {  // The broker gave its limit when we connected.
    sent.answer = answer_of(MQTT_RC_PACKET_TOO_LARGE);
    return;
  }
  check(status);
}

void MqttClient::exchange(std::chrono::milliseconds timeout) {
  const int socket = mosquitto_socket(client_.get());
  if (socket < 0) check(MOSQ_ERR_CONN_LOST);
  const auto wanted = static_cast<short>(POLLIN | (mosquitto_want_write(client_.get()) ? POLLOUT : 0));
  const bool answered = !sent_.empty() && sent_.front().answer;
  const short happened =
      interrupts_.wakeup.wait(answered ? std::chrono::milliseconds(0) : timeout, {socket, wanted, 0});
  const int read = (happened & ~POLLOUT) != 0 ? mosquitto_loop_read(client_.get(), 1) : MOSQ_ERR_SUCCESS;
  for (; !sent_.empty() && sent_.front().answer; sent_.pop_front())
    sent_.front().on_answer(*sent_.front().answer);
  check(read);
  if ((happened & (POLLERR | POLLHUP)) != 0 || mosquitto_socket(client_.get()) < 0) check(MOSQ_ERR_CONN_LOST);
  if (mosquitto_want_write(client_.get())) check(mosquitto_loop_write(client_.get(), 1));
  check(mosquitto_loop_misc(client_.get()));
}

void MqttClient::await_answers() {
  using Clock = std::chrono::steady_clock;
  Clock::time_point progress = Clock::now(), last_moment = Clock::time_point::max();
  while (!sent_.empty()) {
    const std::size_t before = sent_.size();
    exchange(kTurn);
    const Clock::time_point now = Clock::now();
    if (sent_.size() < before) progress = now;
    if (interrupts_.stopping) last_moment = std::min(last_moment, now + kGoodbyeTime);
    if (!sent_.empty() && (now - progress > kAnswerTime || now > last_moment))
      throw broker_error(options_.broker.url, "no answer");
  }
}

void MqttClient::disconnect() { mosquitto_disconnect(client_.get()); }

void MqttClient::check(int status) const {
  if (status == MOSQ_ERR_SUCCESS) return;
  const Error error =
      broker_error(options_.broker.url, !detail_.empty() ? detail_ : mosquitto_strerror(status));
  const bool lost = status == MOSQ_ERR_CONN_LOST || status == MOSQ_ERR_ERRNO;
  // Mosquitto 2.0.11 acknowledges a large message with a code that later versions of the library do not
  // allow.
  if (blames_packet_ || status == MOSQ_ERR_PROTOCOL || (lost && !options_.mqtt5)) throw HungUp(error.what());
  throw Error(error);
}

}  // namespace saccade::outputs
