// simdjson_parse FILE: prints the seconds that simdjson takes to parse text in memory, with its buffers warm.
#include <algorithm>
#include <chrono>
#include <cstdio>

#include <simdjson.h>

int main(int argc, char **argv)
{
    simdjson::padded_string text;
    simdjson::dom::parser parser;
    if (argc != 2 || simdjson::padded_string::load(argv[1]).get(text))
        return 2;
    double best = 1e9;
    for (int round = 0; round < 4; round++) {
        auto start = std::chrono::steady_clock::now();
        if (parser.parse(text).error())
            return 1;
        best = std::min(best, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    }
    std::printf("%f\n", best);
}
