#include "difftest/main.h"
#include "softmax.h"

int main(int argc, char** argv) {
  SoftmaxEngine engine;
  return difftest::plugin::Main(argc, argv, engine);
}
