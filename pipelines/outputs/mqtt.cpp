// The MQTT output: messages by camera, a status, and retained states for Home Assistant.
#include <fstream>
#include <mutex>
#include <utility>

#include "base/log.h"
#include "pipelines/outputs/forwarder.h"
#include "pipelines/outputs/home_assistant.h"
#include "pipelines/outputs/mqtt_client.h"
#include "pipelines/outputs/topics.h"

namespace saccade::outputs {
namespace {

constexpr int kWindow = 128;

struct MqttSettings {
  ReceiverSettings broker;
  std::string topic;      ///< Empty for saccade/DEVICE.
  std::string client_id;  ///< Empty for one that is derived from the machine and the output.
  bool home_assistant = false;
};

/// The same at each start of this output, and unlike any other's. Every broker takes 23 letters and digits.
std::string derived_client_id(const SinkContext& context) {
  std::string machine;
  std::ifstream("/etc/machine-id") >> machine;
  return "saccade" +
         fingerprint(machine + '\0' + context.device + '\0' + context.state_directory + '\0' + context.name);
}

class Broker final : public Receiver {
 public:
  Broker(const MqttSettings& settings, const SinkContext& context)
      : name_(context.name),
        device_(context.device),
        prefix_(settings.topic.empty() ? "saccade/" + topic_level(context.device) : settings.topic),
        home_assistant_(settings.home_assistant),
        options_{settings.broker,
                 settings.client_id.empty() ? derived_client_id(context) : settings.client_id,
                 status_topic(prefix_), "offline"},
        retained_(fmt::format("{}/retained-{}.txt", context.state_directory, context.name)),
        refusal_(context.alarms) {}

  std::unique_ptr<Connection> connect(const Interrupts& interrupts) override {
    return std::make_unique<MqttConnection>(*this, interrupts);
  }

  void observe(const std::vector<stages::CameraView>& cameras) override {
    auto wanted = std::make_shared<const Payloads>(
        home_assistant_ ? home_assistant_messages(device_, prefix_, cameras) : Payloads());
    const std::lock_guard lock(mutex_);
    wanted_ = std::move(wanted);
  }

 private:
  class MqttConnection final : public Connection {
   public:
    MqttConnection(Broker& broker, const Interrupts& interrupts) : broker_(broker), interrupts_(interrupts) {
      open();
    }

    int window() const override { return kWindow; }

    void send(const std::vector<Outbox::Entry>& entries, const OnAnswer& on_answer) override {
      bool answered = false;
      try {
        update_retained();
        for (const Outbox::Entry& entry : entries)
          client_->publish(message_topic(broker_.prefix_, entry.record.camera, entry.record.kind),
                           entry.record.json, false, [&](const Answer& answer) {
                             answered = true;
                             said_no_ |= answer.verdict != Answer::Verdict::accepted;
                             on_answer(entry, answer);
                           });
        return client_->await_answers();
      } catch (const MqttClient::HungUp&) {
        if (!said_no_ && (entries.size() > 1 || answered)) throw;
      } catch (const Error&) {
        if (!said_no_) throw;
      }
      const bool explained = said_no_;
      open();
      if (answered) return;
      if (explained) return send(entries, on_answer);
      // Hanging up is all that MQTT 3.1.1 lets a broker say. It took us back at once, so it meant the
      // message.
      on_answer(entries.front(), {Answer::Verdict::rejected, "the broker hung up in answer"});
    }

    void idle(std::chrono::milliseconds timeout) override {
      try {
        if (!update_retained()) client_->exchange(timeout);
      } catch (const Error&) {
        if (!said_no_) throw;
        open();
      }
    }

    /// A broker discards the will of a client that disconnects, so that waits until it has the status.
    void close() override {
      update_retained();
      client_->publish(status_topic(broker_.prefix_), "offline", true, [](const Answer&) {});
      client_->await_answers();
      client_->disconnect();
    }

   private:
    void open() {
      said_no_ = false;
      client_.reset();
      client_ = MqttClient::connect(broker_.options_, interrupts_);
      broker_.note_version(client_->speaks_mqtt5());
      published_.clear();
      write_retained(broker_.wanted());
    }

    /// Returns whether there was anything to compare.
    bool update_retained() {
      const std::shared_ptr<const Payloads> latest = broker_.wanted();
      if (latest == compared_) return false;
      write_retained(latest);
      return true;
    }

    /// Writes what the broker lacks, and removes, by an empty message, what is no longer wanted.
    void write_retained(const std::shared_ptr<const Payloads>& latest) {
      compared_ = latest;
      Payloads wanted = latest ? *latest : Payloads();
      if (latest)
        for (const std::string& topic : broker_.retained_.obsolete(wanted)) wanted[topic] = "";
      wanted[status_topic(broker_.prefix_)] = "online";

      std::string refusal;
      for (const auto& message : wanted) {
        if (const auto found = published_.find(message.first); found != published_.end() && *found == message)
          continue;
        client_->publish(message.first, message.second, true, [&](const Answer& answer) {
          if (answer.verdict == Answer::Verdict::accepted)
            published_[message.first] = message.second;
          else
            refusal = fmt::format("output {}: {} to {}", broker_.name_, answer.reason, message.first);
        });
      }
      client_->await_answers();
      if (!refusal.empty()) return broker_.refusal_.raise(health::Alarm::delivery_refused, refusal);
      broker_.refusal_.clear();
      if (latest) broker_.retained_.keep_only(*latest);
      published_ = std::move(wanted);
    }

    Broker& broker_;
    const Interrupts& interrupts_;
    std::unique_ptr<MqttClient> client_;
    bool said_no_ = false;  ///< To a message. A broker may hang up after that, which is no outage.
    Payloads published_;
    std::shared_ptr<const Payloads> compared_;
  };

  /// Null until the cameras have been observed.
  std::shared_ptr<const Payloads> wanted() const {
    const std::lock_guard lock(mutex_);
    return wanted_;
  }

  void note_version(bool mqtt5) {
    options_.known_to_have_mqtt5 |= mqtt5;
    if (!mqtt5 && !std::exchange(warned_, true))
      log::warn(
          "output {}: speaking MQTT 3.1.1, in which a broker does not say that it has refused a message",
          name_);
  }

  const std::string name_, device_, prefix_;
  const bool home_assistant_;
  MqttClient::Options options_;
  RetainedTopics retained_;
  health::Fault refusal_;
  bool warned_ = false;
  mutable std::mutex mutex_;
  std::shared_ptr<const Payloads> wanted_;
};

}  // namespace

void read_mqtt(config::SettingMap& keys, OutputSettings& output) {
  const config::Setting url = keys.required("url"), topic = keys["topic"];
  MqttSettings settings{read_receiver(url, keys, "mqtt")};
  if (settings.broker.url.path.size() > 1) url.fail("a broker's URL has no path: the prefix goes in 'topic'");
  if (const std::optional<std::string> text = topic.text()) {
    settings.topic = text->substr(0, text->find_last_not_of('/') + 1);
    if (!is_topic_prefix(settings.topic)) topic.expected("a topic with no #, + or control characters");
  }
  config::assign(settings.client_id, keys["client_id"].text());
  config::assign(settings.home_assistant, keys["home_assistant"].boolean());
  output.frames = Frames::numbered;
  output.open = [settings](const SinkContext& context) {
    return make_forwarder(context, settings.broker.outbox, std::make_unique<Broker>(settings, context));
  };
}

}  // namespace saccade::outputs
