// The history's queries, and its file, whatever has become of that.
#include "pipelines/history/history.h"

#include <nlohmann/json.hpp>

#include "pipelines/history/answers.h"
#include "pipelines/outputs/spreadsheet.h"
#include "pipelines/page/history_routes.h"
#include "tests/fuzz/requests.h"
#include "tests/fuzz/scratch.h"
#include "tests/fuzz/service.h"

namespace saccade::fuzz {
namespace {

/// Of every type, seven hours apart from 2027-01-15.
std::deque<outputs::NumberedEvent> some_events(int count) {
  std::deque<outputs::NumberedEvent> events;
  for (int i = 0; i < count; ++i) {
    rules::Event event;
    event.type =
        static_cast<rules::EventType>(static_cast<std::size_t>(i) % rules::event_type_names().size());
    event.source = i % 2 == 0 ? "gate" : "=yard";
    event.name = event.label = "a";
    event.count = i;
    event.time = std::chrono::system_clock::from_time_t(1'800'000'000) + std::chrono::hours(7 * i);
    events.push_back({"device", i + 1, event});
  }
  return events;
}

struct FilledHistory {
  FilledHistory() {
    history::Store(scratch() + "/history.sqlite").append(some_events(20));
    kept.configure(history::Settings{std::chrono::hours(24 * 365 * 100)});
  }

  health::Ledger ledger;
  rules::Counts counts{scratch() + "/history-counts.json", ledger.alarms()};
  history::History kept{scratch(), counts, ledger};
  const http::Routes routes = page::history_routes(kept);
};

void query(std::string_view bytes) {
  static const FilledHistory kHistory;
  const http::Response response = answer(kHistory.routes, request_of(std::string(bytes)));
  expect(response.status < 500, "a query is answered or refused");
  if (response.content_type == "application/json")
    expect(nlohmann::json::accept(response.body), "an answer is JSON");
  else if (response.status == 200)
    expect(response.body.rfind(outputs::kByteOrderMark, 0) == 0 &&
               response.body.find("\"=") == std::string::npos,
           "CSV has its mark, and no formula");
}

void read_all(const std::string& path) try {
  history::Reader reader(path);
  for (const history::Period period : {history::Period::hour, history::Period::day}) {
    history::CountText::csv(reader.counts({}, period)).next();
    expect(!history::CountText::json(reader.counts({}, period)).next().empty(), "counts have a text");
  }
  const history::EventPage page = reader.events({}, std::nullopt, 20);
  expect(nlohmann::json::accept(history::to_json(page)), "events are JSON");
  history::to_csv(page, true);
} catch (const sqlite::Failure&) {  // The client gets status 503, and a damaged file is set aside.
}

void stored_history(std::string_view bytes) try {
  const std::string path = save("stored.sqlite", bytes);
  for (const char* suffix : {"-wal", "-shm", "-journal"}) std::filesystem::remove(path + suffix);
  history::Store store(path);
  read_all(path);
  store.carry_over({});
  store.append(some_events(3));
  store.shrink();
  store.expire(store.last_time());
  store.close();
} catch (const sqlite::Failure&) {
} catch (const Error& error) {
  expect(std::string_view(error.what()).find("a later saccade") != std::string_view::npos,
         "only a later format is refused");
}

}  // namespace

void history_queries(std::string_view bytes) {
  if (bytes.substr(0, 6) == "SQLite")
    stored_history(bytes);
  else
    query(bytes);
}

}  // namespace saccade::fuzz
