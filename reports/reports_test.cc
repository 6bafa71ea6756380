// What needs no browser. ci/tests has the pages in Chromium, and parses the XML.

#include "reports/reports.h"

#include <gmock/gmock.h>

namespace difftest::reports {
namespace {

using testing::HasSubstr;
using testing::Not;

// Every field that can hold a user's text holds TEXT.
constexpr std::string_view kPage = R"({
  "kind": "gate", "subject": "TEXT", "repeat": "difftest gate --config 'TEXT'",
  "record": {"verdict": "fail", "config": "TEXT", "seconds": 1.5, "time": "", "cpu": "TEXT",
             "difftest_version": "", "libtorch_version": "", "git_commit": null,
             "tolerances": [{"op": "TEXT", "rtol": 0.01, "atol": 0, "reason": "TEXT"}]},
  "checks": [
    {"kind": "case", "name": "TEXT", "status": "known", "message": "TEXT", "reason": "TEXT",
     "finding": null, "seconds": 0, "view": null, "next": null},
    {"kind": "model", "name": "TEXT", "status": "new", "message": "TEXT", "reason": null,
     "finding": 1, "seconds": 1, "view": "run-1", "next": {"purpose": "go on", "command": "TEXT"}}],
  "campaigns": [], "history": {"commits": [], "rows": []}, "findings": [],
  "runs": [{
    "id": 1, "verdict": "diverge", "subject_title": "TEXT", "model": "TEXT", "model_sha256": "ab",
    "seed": 0, "threads": 1, "simd": null, "disabled_passes": [], "time": "", "replay": "TEXT",
    "difftest_version": "", "libtorch_version": "", "cpu": "TEXT", "git_commit": null,
    "inputs": [{"value": "TEXT", "shape": [2, 3], "dtype": "f32"}], "profile": [], "tolerances": [],
    "counts": {"agree": 0, "diverge": 1}, "evidence": {"observed": 1, "region": 0, "weak": 0},
    "expected": [{"value": "TEXT", "subject_error": null, "reference_error": 0.5, "tolerance": 1e-6,
                  "off": "expected"}],
    "resolution": null, "wanted": ["TEXT"], "assumed": ["TEXT"], "warnings": ["TEXT"], "dtype": "f16",
    "frames": [{"frame": 0, "function": "TEXT", "verdict": "agree", "output": "TEXT",
                "drift": {"subject": 0.0025, "reference": 1e-3}}],
    "precision": [{"value": "TEXT", "op": "TEXT", "line": 41, "overflowed": false, "underflowed": true,
                   "sqnr_db": 3, "cosine": 0.5, "clipped": 0.25},
                  {"value": "y", "op": "TEXT", "line": 43, "overflowed": true, "underflowed": false,
                   "sqnr_db": null, "cosine": null, "clipped": null}],
    "loss": {"against": "TEXT", "samples": 2, "made_up": true, "min_sqnr_db": 30, "missed": true,
             "outputs": [{"value": "TEXT", "sqnr_db": "-inf", "cosine": "nan"}],
             "keep_in_float": [{"value": "TEXT", "op": "onnx.Conv", "line": 1, "origin": "TEXT",
                                "module": null, "ops": 1, "share": 0.75, "sqnr_db": 41.25},
                               {"value": "TEXT", "op": "TEXT", "line": 2, "origin": "TEXT",
                                "module": "TEXT", "ops": 3, "share": 0.2, "sqnr_db": 50}]},
    "decoding": {"tokens": [{"id": 1, "text": "TEXT"}, {"id": 2, "text": "TEXT"}], "prompt_tokens": 1,
                 "tokens_per_cell": 1, "sqnr_db": 24.5,
                 "layers": [{"name": "TEXT", "cells": [{"verdict": "agree", "ratio": 0.5},
                                                       {"verdict": "diverge", "ratio": 9}]}],
                 "flips": [{"token": 1, "chosen": "TEXT", "rival": "TEXT", "other": "TEXT",
                            "margin": 0.25, "cause": null}]},
    "ops": [{
      "layer": 0, "token": 1, "function": "TEXT", "value": "TEXT", "op": "TEXT", "line": 8, "verdict": "diverge",
      "evidence": "observed", "ratio": 1234.5, "resolution": null, "cause": "TEXT", "type": "2x3 f32", "region": null,
      "worst": {"index": [1, 2], "subject": "nan", "expected": 0.25, "bound": 1e-7},
      "errors": {"max": 0.5, "rms": 0.1}, "drift": null, "tolerance": "TEXT", "finding": 1,
      "next": {"purpose": "go on", "command": "TEXT"}, "origin": "TEXT",
      "detail": {"source": "TEXT", "picture": null, "neighbours": [
        {"role": "operand", "value": "TEXT", "op": "input", "line": 0, "type": ""}]}}]}]})";

std::string PageWith(std::string_view text) {
  std::string page(kPage);
  for (size_t at = 0; (at = page.find("TEXT", at)) != std::string::npos; at += text.size())
    page.replace(at, 4, text);
  return page;
}

TEST(Html, PutsTheFirstDivergenceBeforeTheTableOfOps) {
  const std::string html = RenderHtml(PageWith("x"));
  EXPECT_THAT(html, HasSubstr("<code>[1, 2]</code>, is <b>nan</b>"));
  EXPECT_LT(html.find("First divergence"), html.find(R"(<tr id="run-1-op-0")"));
}

TEST(Html, ShowsTheFirstOverflowAndEachFrame) {
  const std::string html = RenderHtml(PageWith("x"));
  EXPECT_THAT(html, HasSubstr("at line 43 turns infinite"));
  EXPECT_THAT(html, HasSubstr(">0.0025<"));
}

TEST(Html, UsersTextStaysText) {
  const std::string html = RenderHtml(PageWith(R"(<img src=x onerror='a'>\"{{ 6 * 7 }})"));
  EXPECT_THAT(html, Not(HasSubstr("<img")));
  EXPECT_THAT(html, HasSubstr("&lt;img src=x onerror=&apos;a&apos;&gt;&quot;{{ 6 * 7 }}"));
}

TEST(JUnit, CountsAKnownDivergenceAsSkippedAndKeepsTextAsText) {
  const std::string xml = RenderJUnit(PageWith(R"(<a b=\"&\">\u0001)"));
  EXPECT_THAT(xml, HasSubstr(R"(tests="2" failures="1" errors="0")"));
  EXPECT_THAT(xml, testing::ContainsRegex(R"(<testsuite [^>]* skipped="1">)"));
  // Jenkins xUnit refuses the file for an attribute that its schema lacks.
  EXPECT_THAT(xml, Not(testing::ContainsRegex("<testsuites [^>]*skipped")));
  EXPECT_THAT(xml, HasSubstr(R"(message="&#60;a b=&#34;&#38;&#34;&#62;?")"));
  EXPECT_THAT(xml, Not(HasSubstr("<a b")));
}

TEST(JUnit, NamesATestWithoutThePlaceOrTheFigures) {
  for (const std::string place : {"line 3", "node /c/Conv"}) {
    EXPECT_THAT(RenderJUnit(PageWith("Conv at " + place + ": 5 of 9")),
                HasSubstr(R"(5 of 9: Conv" time=)"));
  }
}

TEST(Markdown, KeepsTextOutOfTheTablesLinksAndFences) {
  const std::string text = RenderMarkdown(PageWith(R"([a](http://b) | @c\n```)"));
  EXPECT_THAT(text, HasSubstr(R"(| \[a\](http:/&#8203;/b) \| @&#8203;c \`\`\` |)"));
  EXPECT_THAT(text, HasSubstr("````sh\ndifftest gate --config '[a](http://b) | @c\n```'\n````\n"));
}

}  // namespace
}  // namespace difftest::reports
