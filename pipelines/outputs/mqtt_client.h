// One connection to an MQTT broker. libmosquitto stays behind this header.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "pipelines/outputs/connection.h"
#include "saccade/error.h"

struct mosquitto;

namespace saccade::outputs {

/// Each connection has a clean session: the outbox, not the library, remembers what the broker has yet to
/// acknowledge, so the order holds across reconnects. Everything throws Error when the connection fails.
class MqttClient {
 public:
  struct Options {
    ReceiverSettings broker;
    std::string client_id;
    std::string will_topic, will;
    /// Under MQTT 3.1.1, a broker acknowledges the messages that it refuses.
    bool mqtt5 = true;
    bool retain_will = true;
    /// The broker has spoken MQTT 5, so if it hangs up on a connection, that is not why.
    bool known_to_have_mqtt5 = false;
  };

  /// The broker hung up, as it may on a message that is too large.
  struct HungUp : Error {
    using Error::Error;
  };

  /// Tries each of the broker's addresses. It does without MQTT 5, or without a retained will, where the
  /// broker does.
  static std::unique_ptr<MqttClient> connect(Options options, const Interrupts& interrupts);

  MqttClient(const MqttClient&) = delete;
  MqttClient& operator=(const MqttClient&) = delete;

  bool speaks_mqtt5() const { return options_.mqtt5; }

  /// At QoS 1. Answers come in the order of these calls, from within `exchange`.
  void publish(const std::string& topic, const std::string& payload, bool retain,
               std::function<void(const Answer&)> on_answer);
  /// Waits for the network or the wake-up, and lets the library read, write and ping.
  void exchange(std::chrono::milliseconds timeout);
  /// Until every message is answered. Once the output is stopping, it waits only a moment more.
  void await_answers();
  /// The broker then discards the will.
  void disconnect();

 private:
  struct Address;
  struct Sent {
    int packet = 0;
    std::function<void(const Answer&)> on_answer;
    std::optional<Answer> answer;
  };

  MqttClient(Options options, const Interrupts& interrupts);
  static std::unique_ptr<MqttClient> negotiate(Options options, const Address& address,
                                               const Interrupts& interrupts);
  void open(const Address& address);
  void set_callbacks();
  void take_connack(int reason);
  void take_puback(int packet, int reason);
  void check(int status) const;

  const Options options_;
  const Interrupts& interrupts_;
  std::optional<int> connack_;  ///< The broker's answer to connecting.
  bool reached_ = false;        ///< Its address took the connection.
  bool blames_packet_ = false;  ///< It has said that it is hanging up because one was too large.
  std::string detail_;          ///< The first error that the library logged.
  std::deque<Sent> sent_;
  std::unique_ptr<mosquitto, void (*)(mosquitto*)> client_;
};

}  // namespace saccade::outputs
