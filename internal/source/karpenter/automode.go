package karpenter

import (
	"slices"
	"strings"
	"time"

	"github.com/nodekit/nodekit/internal/instancetype"
)

// This file has what EKS Auto Mode, in which AWS runs Karpenter, does otherwise than the AWS provider.

const (
	autoModeGroup    = "eks.amazonaws.com"
	autoModeInstance = autoModeGroup + "/instance-"
	// computeType is "auto" on each of its nodes.
	computeType = autoModeGroup + "/compute-type"

	autoModeExpiry      = "336h"
	autoModeGracePeriod = 24 * time.Hour
)

func (c *nodeClass) isAutoMode() bool { return c.group == autoModeGroup && c.kind == "NodeClass" }

// onAWS reports whether the class launches EC2 instances.
func (c *nodeClass) onAWS() bool { return c.isEC2() || c.isAutoMode() }

// fromAWSKey returns the class's own key for a label of the AWS provider, and any other key as it is.
func (c *nodeClass) fromAWSKey(key string) string {
	if name, found := strings.CutPrefix(key, awsInstance); found && c.isAutoMode() {
		return autoModeInstance + name
	}
	return key
}

// toAWSKey is the inverse of fromAWSKey.
func (c *nodeClass) toAWSKey(key string) string {
	if name, found := strings.CutPrefix(key, autoModeInstance); found && c.isAutoMode() {
		return awsInstance + name
	}
	return key
}

// canLaunch reports whether a type is large enough for the class.
func (c *nodeClass) canLaunch(t instancetype.Type) bool {
	_, size, _ := strings.Cut(t.Name, ".")
	return !c.isAutoMode() || t.Capacity.Cpu().Value() > 1 && !slices.Contains([]string{"nano", "micro", "small"}, size)
}
