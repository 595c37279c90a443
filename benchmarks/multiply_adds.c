/* As many independent multiply-adds as a core can have in flight. Returns the flops done. */
typedef double vec __attribute__((vector_size(__BIGGEST_ALIGNMENT__)));

enum { CHAINS = 12 };

volatile double sink = 0.5;

double multiply_adds(long rounds)
{
    vec sums[CHAINS], factor = (vec){0} + sink;
    for (int i = 0; i < CHAINS; i++)
        sums[i] = factor + i;
    for (long round = 0; round < rounds; round++)
        for (int i = 0; i < CHAINS; i++)
            sums[i] = sums[i] * factor + factor;
    for (int i = 0; i < CHAINS; i++)
        for (unsigned lane = 0; lane < sizeof(vec) / sizeof(double); lane++)
            sink += 0 * sums[i][lane];
    return 2.0 * rounds * CHAINS * sizeof(vec) / sizeof(double);
}
