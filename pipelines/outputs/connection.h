// A connection to something that receives messages over the network, and the keys that describe it.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/descriptor.h"
#include "base/url.h"
#include "pipelines/outputs/outbox.h"
#include "pipelines/outputs/sink.h"

namespace saccade::outputs {

struct ReceiverSettings {
  Url url;  ///< With the credentials of the keys, where those are given.
  std::string ca_file, cert_file, key_file;
  std::int64_t outbox = 100'000'000;  ///< Bytes.
};

/// `plain` is the scheme without TLS; with an "s" it is the one with.
ReceiverSettings read_receiver(const config::Setting& url, config::SettingMap& keys,
                               const std::string& plain);

/// What a receiver says to one message.
struct Answer {
  enum class Verdict {
    accepted,
    busy,      ///< It cannot take any just now.
    refused,   ///< It takes none from us, until someone mends it or our configuration.
    rejected,  ///< It blames the message.
  };

  Verdict verdict = Verdict::accepted;
  std::string reason;  ///< For people. It holds no secret.
  std::chrono::seconds retry_after{0};
};

/// How other threads reach the one that delivers.
struct Interrupts {
  EventFd wakeup;  ///< Notified of new messages, and of `stopping`.
  std::atomic<bool> stopping{false};
};

/// Used from one thread. Every method throws Error when the connection has failed, and a new one is made.
class Connection {
 public:
  using OnAnswer = std::function<void(const Outbox::Entry&, const Answer&)>;

  virtual ~Connection() = default;

  /// The most messages that `send` takes at once.
  virtual int window() const = 0;
  /// Gives the answer to each, in order. It may give up once the output is stopping.
  virtual void send(const std::vector<Outbox::Entry>& entries, const OnAnswer& on_answer) = 0;
  /// Keeps the connection alive until the wake-up is notified, or for at most `timeout`.
  virtual void idle(std::chrono::milliseconds timeout) = 0;
  virtual void close() {}
};

/// What a type of output knows of its receiver, for as long as the output lasts.
class Receiver {
 public:
  virtual ~Receiver() = default;

  /// Throws Error.
  virtual std::unique_ptr<Connection> connect(const Interrupts& interrupts) = 0;
  /// As `Sink::observe`, from another thread.
  virtual void observe(const std::vector<stages::CameraView>& /*cameras*/) {}
};

}  // namespace saccade::outputs
