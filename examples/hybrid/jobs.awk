# Synthetic jobs of 1 or 2 cores and 1 to 9 hours: more than can run, all submitted on 1 March.
BEGIN {
  print "site_id,group_id,cores,submit_time,start_time,stop_time"
  pairs = split("hpc,hep hpc,bio pool,hep pool,astro k8s,hep k8s,bio k8s,med cloud,hep cloud,astro cloud,med", where, " ")
  for (job = 0; job < 5000; job++)
    for (pair = 1; pair <= pairs; pair++) {
      minutes = 60 + (job * 173 + pair * 59) % 479
      printf "%s,%d,2026-03-01,2026-03-01,2026-03-01T%02d:%02d:00Z\n", where[pair], 1 + job % 3 % 2, minutes / 60, minutes % 60
    }
}
