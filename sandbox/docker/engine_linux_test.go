package docker_test

import (
	"testing"

	"sleevedock/internal/testkit/enginetest"
)

func TestSuite(t *testing.T) { enginetest.Suite(t, enginetest.Docker(t)) }
