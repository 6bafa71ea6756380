#pragma once

#include "harness/judge/judge_job.h"

namespace difftest::harness {

// Gives each row that fails its Detail, and puts what was found in front of its cause. If there is
// a `subject`, it is run again, with passes off and on variations of the ops.
void Diagnose(const reference::Job& job, const Observations& observations, Subject* subject,
              Judgement& judgement);

// Takes it out of the row's detail and its cause, if it has one.
void DropExplanation(OpResult& row);

// Its explanation and its patterns, as clauses.
std::vector<std::string> Clauses(const Diagnosis& diagnosis);

}  // namespace difftest::harness
