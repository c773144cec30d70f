#include "pipelines/serve/offer.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/log.h"

namespace saccade::serve {
namespace {

/// For a picture that the model began on just before it would have expired.
constexpr std::chrono::seconds kMaxRun{10};

}  // namespace

std::shared_ptr<const Offer> make_offer(const Settings& settings, const std::vector<std::string>& labels,
                                        float score, Problems& problems) try {
  auto offer = std::make_shared<const Offer>(Offer{settings, score, LabelMap(settings.labelmap)});
  std::vector<std::string> unknown;
  for (const std::string& label : labels)
    if (!offer->label_map.index_of(label)) unknown.push_back(label);
  if (settings.zmq.empty() || unknown.empty()) return offer;
  if (unknown.size() == labels.size())
    throw InputError(
        "Frigate's label map has none of the model's labels. Give Frigate the model's labels as its "
        "labelmap_path, and name the same file here as 'labelmap'");
  log::warn("serve: ZMQ's clients will not get {} labels that their label map lacks: {:.200}", unknown.size(),
            printable(fmt::format("{}", fmt::join(unknown, ", "))));
  return offer;
} catch (const InputError& error) {
  problems.add("serve.labelmap", error.what());
  return nullptr;
}

Job::Job(const batching::Pipeline& pipeline, std::shared_ptr<const Offer> offer,
         std::shared_ptr<health::Account> account, Frame picture)
    : offer_(std::move(offer)),
      account_(std::move(account)),
      width_(picture.upright_width()),
      height_(picture.upright_height()),
      expires_(sources::SteadyClock::now() + kMaxWait),
      request_(pipeline.request(offer_->settings.model, {std::move(picture), {}, expires_})) {
  account_->accept();
}

Job::~Job() {
  request_->on_settled({});
  if (loss_)
    account_->drop(*loss_);
  else
    account_->deliver();
}

FrameResult Job::result() {
  const batching::Answer* answer = request_->wait_until(expires_ + kMaxRun);
  loss_ = health::Loss::queue_full;
  if (answer == nullptr) throw Unanswered("the model is too busy");
  loss_.reset();
  const engine::Result& found = answer->results.front();
  if (found.status != engine::Status::ok) {
    log::error("serve: a picture has no result, since {}", found.error);
    throw Unanswered("the model overflowed on this picture");
  }
  FrameResult result;
  static_cast<Instances&>(result) = found;
  result.labels = answer->labels;
  result.width = width_;
  result.height = height_;
  result.keep(
      engine::positions_where(result, [&](const Detection& box) { return box.score > offer_->score; }));
  return result;
}

void Dispatcher::set_offer(std::shared_ptr<const Offer> offer) {
  const std::lock_guard<std::mutex> lock(mutex_);
  offer_ = std::move(offer);
  account_ = offer_ ? ledger_.open("serve") : nullptr;
}

std::shared_ptr<const Offer> Dispatcher::offer() const {
  const std::lock_guard<std::mutex> lock(mutex_);
  return offer_;
}

std::unique_ptr<Job> Dispatcher::start(Frame picture) const {
  std::unique_lock<std::mutex> lock(mutex_);
  if (!offer_) throw Unanswered("no model is being served");
  auto offer = offer_;
  auto account = account_;
  lock.unlock();
  return std::make_unique<Job>(pipeline_, std::move(offer), std::move(account), std::move(picture));
}

void Dispatcher::count_refusal() const {
  const std::lock_guard<std::mutex> lock(mutex_);
  if (!account_) return;
  account_->accept();
  account_->drop(health::Loss::queue_full);
}

}  // namespace saccade::serve
