#include "pipelines/outputs/forwarder.h"

#include <pthread.h>

#include <algorithm>
#include <random>

#include "base/log.h"

namespace saccade::outputs {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::milliseconds;

constexpr milliseconds kFirstPause{250}, kLongestPause{5000};
/// Each commit is a sync to flash, so a steady stream of messages shares them.
constexpr milliseconds kCommitInterval{100};

class Forwarder final : public Sink {
 public:
  Forwarder(const OutputSettings& settings, std::shared_ptr<Outbox> outbox, std::unique_ptr<Courier> courier)
      : name_(settings.name), limit_(settings.outbox), courier_(std::move(courier)) {
    route_.outbox = std::move(outbox);
    route_.reached = [this] { set_state(true, ""); };
  }

  ~Forwarder() override {
    route_.stopping = true;
    route_.wakeup.notify();
    if (thread_.joinable()) thread_.join();
  }

  void write(Messages& batch) override {
    if (!thread_.joinable()) thread_ = std::thread([this] { run(); });
    const Clock::time_point start = Clock::now();
    route_.outbox->commit(batch, limit_);
    if (batch.empty()) return;
    batch.clear();
    route_.wakeup.notify();
    if (!hurried_) std::this_thread::sleep_until(start + kCommitInterval);
  }

  void hurry() override { hurried_ = true; }

  void describe(const config::Config& config) override {
    courier_->describe(config);
    route_.wakeup.notify();
  }

  void report(OutputStatus& status) const override {
    status.sent = route_.outbox->delivered();
    status.dropped += route_.outbox->dropped();
    status.outbox = route_.outbox->depth();
    const std::lock_guard<std::mutex> lock(mutex_);
    status.up = up_;
    status.error = error_;
  }

 private:
  void run() {
    pthread_setname_np(pthread_self(), "courier");
    std::minstd_rand random(std::random_device{}());
    for (milliseconds pause = kFirstPause; !route_.stopping; pause = std::min(pause * 2, kLongestPause)) {
      const std::int64_t delivered = route_.outbox->delivered();
      try {
        courier_->deliver(route_);
      } catch (const std::exception& error) {
        if (!route_.stopping) set_state(false, error.what());
      }
      if (route_.outbox->delivered() > delivered) pause = kFirstPause;
      // The jitter spreads out a fleet that lost its receiver all at once.
      const Clock::time_point until = Clock::now() + pause / 2 + milliseconds(random() % (pause.count() / 2));
      while (!route_.stopping && Clock::now() < until)
        route_.wakeup.wait(
            std::chrono::ceil<milliseconds>(std::max(until - Clock::now(), Clock::duration(0))));
    }
  }

  void set_state(bool up, const std::string& error) {
    {
      const std::lock_guard<std::mutex> lock(mutex_);
      if (up == up_ && error == error_) return;
      up_ = up;
      error_ = error;
    }
    if (up)
      log::info("output {}: delivering", name_);
    else
      log::warn("output {}: {}; messages wait in the outbox", name_, error);
  }

  const std::string name_;
  const std::int64_t limit_;
  const std::unique_ptr<Courier> courier_;
  Route route_;
  std::atomic<bool> hurried_{false};
  mutable std::mutex mutex_;
  bool up_ = false;
  std::string error_ = "not yet connected";
  std::thread thread_;
};

}  // namespace

std::unique_ptr<Sink> make_forwarder(const OutputSettings& settings, std::shared_ptr<Outbox> outbox,
                                     std::unique_ptr<Courier> courier) {
  return std::make_unique<Forwarder>(settings, std::move(outbox), std::move(courier));
}

}  // namespace saccade::outputs
