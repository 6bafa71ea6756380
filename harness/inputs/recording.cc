#include "harness/inputs/recording.h"

#include <algorithm>

#include "harness/base/fields.h"
#include "harness/base/toml.h"
#include "harness/inputs/case_folder.h"
#include "ir/files/file.h"
#include "ir/format.h"

namespace difftest::harness {

BOOST_DESCRIBE_STRUCT(Recording::Fact, (), (verdict, value, op, cause, origin))
BOOST_DESCRIBE_STRUCT(Recording, (),
                      (format, subject, reference, pytorch, profile, is_own_reference, facts,
                       last_views, escapes, doubt, remark, refuted, assumed, lines))

RecordedFiles RecordedFiles::In(const std::filesystem::path& folder) {
  return {folder / kMlirFile, folder / kInputsFile, folder / kValuesFile, folder / kReferenceFile,
          folder / kRecordingFile};
}

Recording Recording::Read(const std::string& path) {
  constexpr int kNewest = 1;
  const FileContents file = FileContents::OfText(path);
  Recording recording;
  try {
    const Json json = Json::parse(file.text());
    recording.format = json.at("format");
    if (recording.format <= kNewest) recording = FromJson<Recording>(json);
  } catch (const std::exception& error) {
    throw InputError(path, Format("this recording is damaged: {}", error.what()));
  }
  if (recording.format > kNewest) {
    throw InputError(
        path, Format("this recording has format {}, from a newer difftest; this one reads {}",
                     recording.format, kNewest));
  }
  if (std::ranges::any_of(recording.facts, Passes, &Fact::verdict))
    throw InputError(path, "only the judge can say that something agrees");
  return recording;
}

Profile Recording::DeclaredProfile() const {
  Profile declared;
  for (const std::string& item : profile) {
    const bool is_toml = item.find('\n') != std::string::npos;
    declared = is_toml ? ProfileOf(TomlTable::Parse(item, "the profile"), declared)
                       : ReadProfile(item, declared);
  }
  return declared;
}

bool IsRecordedCase(const std::filesystem::path& folder) { return Exists(folder / kRecordingFile); }

}  // namespace difftest::harness
