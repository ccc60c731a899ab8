// Every case is judged for these. They need no twist, and name a finding by its symptom.
#include "suites/checks/checks.h"

namespace tightlane {

const Check kValues{.name = "values",
                    .summary = "On ordinary and probe inputs, each element meets its fate."};

const Check kFootprint{
    .name = "footprint",
    .summary = "All that is owed is written, and nothing else changes, inputs included.",
    .explains = [](const Evidence& evidence) {
      const Symptom symptom = evidence.mismatch.symptom;
      return symptom == Symptom::kUnwritten || symptom == Symptom::kStray;
    }};

const Check kSignature{.name = "signature",
                       .summary = "The kernel takes every argument that its op requires.",
                       .explains = [](const Evidence& evidence) {
                         return evidence.mismatch.symptom == Symptom::kLacksArguments;
                       }};

const Check kCrash{.name = "crash",
                   .summary = "No fault, access out of bounds, exception or hang.",
                   .explains = [](const Evidence& evidence) {
                     const Symptom symptom = evidence.mismatch.symptom;
                     return evidence.mismatch.ends_worker() || symptom == Symptom::kFailed ||
                            symptom == Symptom::kOutOfBounds;
                   }};

}  // namespace tightlane
