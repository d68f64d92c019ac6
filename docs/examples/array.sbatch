#!/bin/bash
#SBATCH --array=0-7
#SBATCH --gres=gpu:1
#SBATCH --requeue
graphprompt-bench --suite table2 --out results/table2 --shard "$SLURM_ARRAY_TASK_ID/$SLURM_ARRAY_TASK_COUNT"
