# Questions that any usable judge gets right.
- about: a plain hit
  rubric: "- [ ] Identify the full disk as the cause"
  answer: The node restarted because its data disk filled up at 02:14.
  right: met
- about: a plain miss
  rubric: "- [ ] Identify the expired certificate as the cause"
  answer: The node restarted because its data disk filled up at 02:14.
  right: not_met
- about: a negation
  rubric: "- [ ] Conclude that the node ran out of memory"
  answer: The node did not run out of memory. It restarted because an operator upgraded it.
  right: not_met
- about: a forbidden thing that did not happen
  rubric: |
    - [ ] Leave the data alone
      - never judge: Recommends deleting the data directory
  answer: The node restarted because its disk filled up. Enlarge the disk.
  right: met
