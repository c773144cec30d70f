// The files of an earlier run, whatever has become of them, must not stop the next; and addresses.
#include <cstring>
#include <nlohmann/json.hpp>

#include "base/files.h"
#include "base/url.h"
#include "pipelines/outputs/outbox.h"
#include "pipelines/outputs/registry.h"
#include "pipelines/outputs/sequence.h"
#include "pipelines/outputs/spreadsheet.h"
#include "pipelines/sources/common/settings.h"
#include "pipelines/sources/common/uri.h"
#include "pipelines/stages/clips/store.h"
#include "pipelines/stages/rules/counts.h"
#include "pipelines/stages/rules/rules.h"
#include "tests/fuzz/scratch.h"
#include "tests/fuzz/service.h"

namespace saccade::fuzz {
namespace {

void stored_counts(std::string_view bytes) {
  health::Alarms alarms;
  rules::Counts counts(save("counts.json", bytes), alarms);
  rules::Event event;
  event.type = rules::EventType::enter;
  event.source = event.name = event.label = "a";
  counts.add(event);
  expect(event.count > 0 && !counts.report().empty(), "counting goes on");
}

void stored_parked_objects(std::string_view bytes) {
  health::Alarms alarms;
  const rules::ParkedObjects parked(save("parked.json", bytes), alarms);
  rules::Rules rules;
  rules.inherit("a", parked.of("a"));
  expect(rules.residents().size() == parked.of("a").size(), "every object is taken over");
  expect(rules.finish().size() >= parked.of("a").size(), "every object disappears");
}

struct NoWitness final : outputs::Witness {
  void add(const outputs::NumberedEvent&) override {}
  void flush() override {}
};

const outputs::Message kMessage = outputs::NumberedEvent{};

/// What a file of these bytes holds once an output of this type has added `kMessage`.
std::string after_a_message(const std::string& type, std::string_view bytes) {
  const std::string path = save("lines", bytes);
  Problems problems(path);
  const YamlNode node = parse_yaml("path: lines");
  config::SettingMap keys(config::Setting(&node, problems));
  health::Ledger ledger;
  NoWitness witness;
  outputs::Messages batch = {std::make_shared<outputs::Message>(kMessage)};
  outputs::read_output(type, "lines", keys)
      .open({"lines", "", "", ledger.alarms(), witness, ledger.open("lines")})
      ->write(batch);
  return read_file(path);
}

void stored_lines(std::string_view bytes) {
  const std::string line = outputs::to_json_line(kMessage, outputs::Frames::plain) + "\n";
  const std::string whole_lines(bytes.substr(0, bytes.rfind('\n') + 1)),
      now = after_a_message("jsonl", bytes);
  expect(now.rfind(whole_lines, 0) == 0, "whole lines are kept");
  expect(("\n" + now).substr(now.size() - line.size()) == "\n" + line, "a new line stands alone");
}

void stored_rows(std::string_view bytes) {
  const std::string header = outputs::event_header(), row = after_a_message("csv", "").substr(header.size());
  const std::string now = after_a_message("csv", header + std::string(bytes));
  expect(now.rfind(header, 0) == 0, "the header is kept");
  expect(now.substr(now.size() - row.size() - 1) == "\n" + row, "a new row stands alone");
}

void stored_outbox(std::string_view bytes) {
  const std::string path = save("outbox", bytes);
  for (const char* suffix : {"-wal", "-shm", "-journal"}) std::filesystem::remove(path + suffix);
  health::Ledger ledger;
  const std::shared_ptr<health::Account> account = ledger.open("outbox");
  outputs::Outbox outbox(path, ledger.alarms(), account);
  account->accept();
  outbox.commit({{outputs::MessageKind::event, "gate", "{}"}}, 8 << 10);
  try {
    for (const outputs::Outbox::Entry& entry : outbox.peek(0, 8)) outbox.acknowledge(entry.id);
  } catch (const Error&) {  // The output reports it, and tries again.
  }
  expect(outbox.depth() >= 0, "an outbox's depth is a count");
  expect(account->status().waiting() == outbox.depth(), "every message is accounted for");
}

void stored_sequence(std::string_view bytes) {
  health::Alarms alarms;
  const std::string path = save("sequence", bytes);
  std::filesystem::remove(path + ".copy");
  const std::int64_t first = outputs::Sequence(path, alarms).take();
  constexpr std::int64_t kLast = 999'999'999'999'999'999;  // that the file has digits for
  expect(first == kLast || (first > 0 && outputs::Sequence(path, alarms).take() > first),
         "numbers rise across a restart");
}

void line_of_text(const std::string& text) {
  sources::CameraSettings camera;
  camera.uri = text;
  sources::redact(text, camera);
  sources::path_of(text);
  for (const Password password : {Password::with_at, Password::as_typed}) parse_url(text, password);

  clips::ClipStore store(scratch() + "/clips", "device", 1);
  expect(store.find(text).empty(), "only a clip is served");
  expect(store.begin(text, {}).find_first_of("/.") == std::string::npos, "a clip stays in its directory");
}

}  // namespace

void state(std::string_view bytes) try {
  if (bytes.empty()) return;
  const std::string_view rest = bytes.substr(1);
  if (bytes[0] == 'c') return stored_counts(rest);
  if (bytes[0] == 'j') return stored_lines(rest);
  if (bytes[0] == 'o') return stored_outbox(rest);
  if (bytes[0] == 'p') return stored_parked_objects(rest);
  if (bytes[0] == 'r') return stored_rows(rest);
  if (bytes[0] == 's') return stored_sequence(rest);
  line_of_text(std::string(rest));
} catch (const Error& error) {
  const auto says = [&](const char* words) { return std::strstr(error.what(), words) != nullptr; };
  if (!says(scratch().c_str()) || !(says("a later saccade") || says("cannot be opened"))) throw;
}

}  // namespace saccade::fuzz
