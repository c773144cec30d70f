#include "pipelines/outputs/forwarder.h"

#include <algorithm>
#include <utility>

#include "pipelines/outputs/delivery.h"

namespace saccade::outputs {
namespace {

/// Each commit is a sync to flash, so a steady stream of messages shares them.
constexpr std::chrono::milliseconds kCommitInterval{100};
constexpr std::int64_t kLargestCommit = 1 << 20;
/// How long files wait for a receiver that takes nothing.
constexpr std::chrono::seconds kLongestStandstill{30};

class Forwarder final : public Sink {
 public:
  Forwarder(const SinkContext& context, std::int64_t limit, std::unique_ptr<Receiver> receiver)
      : limit_(limit),
        commit_bytes_(std::min(limit / 8, kLargestCommit)),
        witness_(context.witness),
        outbox_(context.outbox()),
        receiver_(std::move(receiver)),
        delivery_(context, *outbox_, *receiver_) {}

  void write(Messages& batch) override {
    delivery_.start();
    const bool keeps_all = patient_ && (batch.empty() || wait_for_room());

    const std::vector<Outbox::Record> records = take_some(batch);
    // Or, after a kill, the outbox could deliver an event that the history has never had.
    if (!records.empty()) witness_.flush();
    outbox_->commit(records, keeps_all ? Outbox::kNoLimit : limit_);
    if (!records.empty()) delivery_.wake();
  }

  std::chrono::milliseconds batch_interval() const override { return kCommitInterval; }

  void set_patient(bool patient) override { patient_ = patient; }
  void hurry() override { hurried_ = true; }

  void observe(const std::vector<stages::CameraView>& cameras) override {
    receiver_->observe(cameras);
    delivery_.wake();
  }

  void report(OutputStatus& status) const override {
    status.outbox = outbox_->depth();
    delivery_.report(status);
  }

 private:
  using Clock = std::chrono::steady_clock;

  std::vector<Outbox::Record> take_some(Messages& batch) const {
    std::vector<Outbox::Record> records;
    for (std::int64_t bytes = 0; !batch.empty() && bytes < commit_bytes_; batch.pop_front()) {
      const Message& message = *batch.front();
      records.push_back({kind_of(message), camera_of(message), to_json_line(message, Frames::numbered)});
      bytes += static_cast<std::int64_t>(records.back().json.size());
    }
    return records;
  }

  /// False where the receiver has stood still for too long. Pages may be half empty, hence the margin.
  bool wait_for_room() {
    for (;; std::this_thread::sleep_for(std::chrono::milliseconds(20))) {
      const std::int64_t delivered = outbox_->delivered();
      if (std::exchange(delivered_, delivered) != delivered) standstill_.reset();
      if (standstill_ && Clock::now() - *standstill_ > kLongestStandstill) return false;
      if (hurried_ || outbox_->depth() <= 1 || outbox_->has_room(limit_ - 2 * commit_bytes_)) return true;
      if (!standstill_) standstill_ = Clock::now();
      outbox_->commit({}, Outbox::kNoLimit);
    }
  }

  const std::int64_t limit_, commit_bytes_;
  Witness& witness_;
  const std::shared_ptr<Outbox> outbox_;
  const std::unique_ptr<Receiver> receiver_;
  std::atomic<bool> patient_{false}, hurried_{false};
  std::int64_t delivered_ = 0;
  std::optional<Clock::time_point> standstill_;  ///< Since when it has been full, with nothing delivered.
  Delivery delivery_;
};

}  // namespace

std::unique_ptr<Sink> make_forwarder(const SinkContext& context, std::int64_t limit,
                                     std::unique_ptr<Receiver> receiver) {
  return std::make_unique<Forwarder>(context, limit, std::move(receiver));
}

}  // namespace saccade::outputs
