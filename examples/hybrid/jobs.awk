# Synthetic jobs of 1 or 2 cores and 1 to 8 hours: more than can run, all submitted on 1 March.
BEGIN {
  print "site_id,group_id,cores,submit_time,start_time,stop_time"
  pairs = split("hpc,hep hpc,bio pool,hep pool,astro k8s,hep k8s,bio k8s,med cloud,hep cloud,astro cloud,med", where, " ")
  for (job = 0; job < 6000; job++)
    for (pair = 1; pair <= pairs; pair++)
      printf "%s,%d,2026-03-01,2026-03-01,2026-03-01T0%d:00:00Z\n", where[pair], 1 + job % 3 % 2, 1 + (job + pair) % 8
}
