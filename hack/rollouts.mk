.PHONY: rollouts

ROLLOUTS ?= 210

rollouts: tools ## compare plan with real rollouts (about 20 minutes of CPU); ROLLOUTS=count, RECORD=folder to keep the outcomes
	go test ./internal/e2e/rollout -count=1 -timeout=0 -v -rollouts=$(ROLLOUTS) $(if $(RECORD),-rollouts.record="$(abspath $(RECORD))")
