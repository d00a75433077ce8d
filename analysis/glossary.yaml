# What a report's terms mean. Each is defined where a report first uses it.
# "when" is the pattern that counts as a use, where that is not the term itself. Each label of a
# table is a line of its own, so ^ and $ tell an observer's name from the ordinary word.
±: {means: One standard error; in a mean over subjects or seeds it is that of the mean (SEM)., when: ±|SEM}
gain: {means: "The peak mean spike count of a population. It stands for contrast: more gain, more reliable evidence."}
observer: {means: A formula that turns the evidence of a trial into an answer. Networks and people are compared with it., when: observer|observers}
qdn: {means: "Layers with quadratic divisive normalization: a weighted sum is squared, and divided by pooled activity."}
ldn: {means: Layers that divide a weighted sum by pooled activity and do not square it.}
quad: {means: Layers that square a weighted sum and do not divide.}
lin: {means: Layers that only take weighted sums.}
relu: {means: Ordinary rectified layers whose weights are the same for each item.}
mlp: {means: Ordinary rectified layers that see all the items at once.}
gru: {means: A gated recurrent unit; the usual recurrent network of machine learning.}
information loss:
  means: >-
    How far a posterior is from the observer's, as a share of how far the prior is, both by the mean
    Kullback–Leibler divergence. 0% is optimal, and 100% is no better than ignoring the spikes.
    A rule that has no posterior is lent the best one that rises with its decision variable.
  when: information loss|of the information
optimal: {means: The Bayesian observer. It knows how the trials are made and how noisy its evidence is.}
poisson_like: {means: The observer who decodes the spikes as if the neurons were ideal Poisson ones.}
max_d: {means: The max rule on evidence. It goes by the one item that is most likely a target and allows for each item's reliability.}
max_x: {means: The max rule on measurements. It goes by the item that looks most like a target and ignores reliability.}
sum_d: {means: The rule that adds up each item's log likelihood ratio.}
sum_x: {means: The rule that adds up how much each item looks like a target.}
max_deviation: {means: The rule that goes by the item furthest from the mean of them all.}
max_difference: {means: The rule that goes by the largest difference between two items.}
signed_max: {means: The rule that reports the direction of the most tilted item.}
max_d1: {means: The rule that sets the best case for a clockwise target against the best for a counterclockwise one.}
max_d2: {means: The rule that follows the one item with the strongest evidence for either direction.}
max_d3: {means: The rule that lets each item vote for a direction.}
random_pick: {means: The rule that picks at random among the items whose evidence is over a criterion.}
self-consistent:
  means: The observer who takes its own choice for a fact and estimates from the chosen side alone (eq. 5 of Luu & Stocker 2018).
  when: ^self-consistent$|self-consistent observer|eq\. 5
independent: {means: The observer who ignores its choice when it estimates., when: ^independent$|independent observer}
full: {means: The observer who takes its choice as one more piece of evidence. Its estimates are the most accurate., when: ^full$|full observer}
no-memory: {means: The self-consistent observer with no noise in memory.}
readout: {means: The selective read-out of Jazayeri & Movshon 2007. It weights neurons by their distance from the boundary., when: ^readout$}
RMS: {means: Root mean square.}
agreement: {means: How often an observer gives the same answer as the network., when: agreement with network}
ROC: {means: The curve of hit rate against false-alarm rate. The area under it is 0.5 by chance and 1 at best.}
calibration error: {means: The mean gap between a stated probability and how often the answer is then true.}
cross-entropy: {means: Minus the mean log probability that is given to the true answer.}
nats: {means: Units of a natural logarithm.}
log marginal likelihood: {means: "The log probability of the data under a model, averaged over its parameters. A lead of 3 to 5 is strong evidence.", when: marginal likelihood}
AIC, BIC: {means: The best log likelihood times −2 with a penalty for each parameter. Lower is better., when: AIC|BIC}
pxp: {means: "Protected exceedance probability: how probable it is that a model is the commonest, if people differ.", when: pxp|protected exceedance}
absolute check: {means: A test of whether the responses differ from a fitted model's predictions by more than chance would make them.}
at a bound: {means: The fit ended at the edge of the range that is allowed for a parameter., when: At a bound}
not identified: {means: The data barely constrain the parameter or cannot tell it from another., when: Not identified}
held-out: {means: Cross-validated. Each trial is scored by a fit to other trials.}
sigma: {means: The standard deviation in degrees of a noise. What follows the name says which noise or which level of reliability., when: ^sigma.*}
criterion: {means: The value that a rule's decision variable must exceed. A number after the name is a set size., when: ^criterion.*}
lapse: {means: The share of trials on which the answer is a guess or a slip., when: ^lapse$}
alpha: {means: "For a display, precision falls with the set size N as N to the power −alpha. For a choice and an estimate, the prior is flat within alpha degrees of the boundary.", when: ^alpha$}
tau: {means: How much the precision varies from item to item; the scale of its gamma distribution., when: ^tau$}
prior: {means: "What is expected before the data. Among the fitted values of the optimal rule, it is the probability of an answer that the subject's criterion implies.", when: ^prior$}
eq-5, truth:
  means: >-
    In the name of a circuit, what it was taught: the self-consistent estimate, or the true
    orientation. What follows was added: noise in its units, a cost on spikes, or a reward for consistency.
  when: eq-5-noise
