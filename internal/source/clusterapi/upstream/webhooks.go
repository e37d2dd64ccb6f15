package upstream

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/go-logr/logr"
	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/webhooks"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/nodekit/nodekit/internal/source/clusterapi/management"
)

// webhookServer collects upstream's handlers, which it exports only by registering them, and calls them directly.
type webhookServer struct {
	webhook.Server

	reader   client.Reader
	scheme   *runtime.Scheme
	handlers map[string]*admission.Webhook
	err      error
}

func (*webhookServer) WebhookMux() *http.ServeMux { return nil }

func (s *webhookServer) Register(path string, handler http.Handler) {
	if hook, isAdmission := handler.(*admission.Webhook); isAdmission {
		hook.LogConstructor = func(logr.Logger, *admission.Request) logr.Logger { return logr.Discard() }
		s.handlers[path] = hook
	}
}

// registrar is the part of a manager that registering a webhook needs.
type registrar struct {
	manager.Manager

	server *webhookServer
}

func (r registrar) GetScheme() *runtime.Scheme       { return r.server.scheme }
func (registrar) GetConfig() *rest.Config            { return &rest.Config{} }
func (r registrar) GetWebhookServer() webhook.Server { return r.server }

func newWebhookServer(reader client.Reader) *webhookServer {
	s := &webhookServer{reader: reader, scheme: runtime.NewScheme(), handlers: map[string]*admission.Webhook{}}
	s.err = errors.Join(enableGates(), clusterv1.AddToScheme(s.scheme))
	return s
}

// handler registers a kind's webhooks when they are first needed, which keeps the command's start short.
func (s *webhookServer) handler(verb, kind string) (*admission.Webhook, error) {
	path := "/" + verb + "-cluster-x-k8s-io-v1beta2-" + strings.ToLower(kind)
	if s.err == nil && s.handlers[path] == nil {
		s.err = map[string]interface{ SetupWebhookWithManager(manager.Manager) error }{
			"MachineDeployment": &webhooks.MachineDeployment{}, "MachinePool": &webhooks.MachinePool{},
			"ClusterClass": &webhooks.ClusterClass{Client: s.reader}, "Cluster": &webhooks.Cluster{Client: s.reader},
		}[kind].SetupWebhookWithManager(registrar{server: s})
	}
	return s.handlers[path], s.err
}

// mutate returns an object with its defaults. Here and in validate, old is nil for a creation.
func (s *webhookServer) mutate(ctx context.Context, kind string, object, old []byte) ([]byte, []management.Fault) {
	response, faults := s.call(ctx, "mutate", kind, object, old)
	if len(faults) > 0 || len(response.Patch) == 0 {
		return object, faults
	}
	patch, err := jsonpatch.DecodePatch(response.Patch)
	if err == nil {
		object, err = patch.Apply(object)
	}
	if err != nil {
		return nil, []management.Fault{notEvaluated("", "its defaults cannot be applied: %v", err)}
	}
	return object, nil
}

func (s *webhookServer) validate(ctx context.Context, kind string, object, old []byte) []management.Fault {
	_, faults := s.call(ctx, "validate", kind, object, old)
	return faults
}

func (s *webhookServer) call(ctx context.Context, verb, kind string, object, old []byte) (admission.Response, []management.Fault) {
	handler, err := s.handler(verb, kind)
	if err != nil {
		return admission.Response{}, []management.Fault{notEvaluated("", "Cluster API's webhooks cannot be run: %v", err)}
	}
	request := admission.Request{AdmissionRequest: admissionv1.AdmissionRequest{
		Operation: admissionv1.Update,
		Object:    runtime.RawExtension{Raw: object},
		OldObject: runtime.RawExtension{Raw: old},
	}}
	if old == nil {
		request.Operation = admissionv1.Create
	}
	response := handler.Handle(ctx, request)
	switch {
	case response.Allowed:
		return response, nil
	case response.Result.Code == http.StatusInternalServerError:
		return response, []management.Fault{notEvaluated("", "Cluster API's webhook failed on it")}
	case response.Result.Details == nil || len(response.Result.Details.Causes) == 0:
		return response, []management.Fault{{Detail: response.Result.Message}}
	}
	var faults []management.Fault
	for _, cause := range response.Result.Details.Causes {
		fault := management.Fault{Field: cause.Field, Detail: withoutValue(cause.Message)}
		if cause.Type == metav1.CauseTypeFieldValueRequired {
			fault.Type = management.Missing
		}
		faults = append(faults, fault)
	}
	return response, faults
}

// withoutValue takes the value, which may be a secret, out of a message such as `Invalid value: "x": too short`.
func withoutValue(message string) string {
	kind, rest, _ := strings.Cut(message, ": ")
	if kind == "Invalid value" || kind == "Unsupported value" || kind == "Duplicate value" || kind == "Not found" {
		decoder := json.NewDecoder(strings.NewReader(rest))
		if quoted, err := strconv.QuotedPrefix(rest); err == nil {
			rest = rest[len(quoted):]
		} else if decoder.Decode(new(json.RawMessage)) == nil {
			rest = rest[decoder.InputOffset():]
		}
		rest = strings.TrimPrefix(rest, ": ")
	}
	if rest == "" {
		return strings.ToLower(kind)
	}
	return rest
}

// toJSON encodes what was decoded from JSON, which cannot fail.
func toJSON(value any) []byte {
	text, _ := json.Marshal(value)
	return text
}
